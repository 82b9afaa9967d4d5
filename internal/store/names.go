package store

import (
	"errors"
	"fmt"
	"strings"
)

// StagedPrefix starts the name of a file that is not an object yet.
const StagedPrefix = ".atlas-staged-"

// URIOf returns the absolute path or the gs:// URI of an object or a folder.
func URIOf(s Store, name string) string { return strings.TrimSuffix(s.URI(), "/") + "/" + name }

// CheckName refuses names that could lead outside the tree, or that mean different things in different stores.
func CheckName(name string) error {
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." || part == ".." || strings.ContainsRune(part, 0) || strings.HasPrefix(part, StagedPrefix) {
			return fmt.Errorf("%q is not a valid object name: it must be a relative path without empty, . or .. parts", name)
		}
	}
	return nil
}

// CheckPrefix is CheckName for a prefix, whose last part may be incomplete.
func CheckPrefix(prefix string) error {
	if CheckName(prefix+"x") != nil {
		return fmt.Errorf("%q is not a valid prefix: it must be a relative path without empty, . or .. parts", prefix)
	}
	return nil
}

// CheckPut is CheckName for a write, which must also expect a generation.
func CheckPut(name string, expect Generation) error {
	if expect == Current {
		return errors.New("a write needs the generation that it expects, or Absent")
	}
	return CheckName(name)
}

// Describe adds the action and the object to an error.
func Describe(err error, action string, s Store, name string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", action, URIOf(s, name), err)
}
