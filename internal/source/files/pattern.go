package files

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/location"
)

// pattern is a glob, split at its slashes. The segment ** stands for any number of folders.
type pattern []string

func newPattern(glob string) pattern {
	p := pattern(strings.Split(path.Clean(glob), "/"))
	if p[len(p)-1] == "**" {
		p = append(p, "*")
	}
	return p
}

func checkPattern(glob string) error {
	_, rest := location.Cut(glob)
	inBucket := location.InBucket(glob)
	switch {
	case glob == "":
		return errors.New("the source needs a Path")
	case location.HoldsURI(rest) || location.HoldsURI(glob) && !inBucket:
		return errors.New("the Path must be relative to --source, or start with gs://, http:// or https://")
	case strings.HasSuffix(rest, "/") || inBucket && !strings.Contains(rest, "/"):
		return fmt.Errorf("the Path %q names a folder: end it with a pattern, such as *.csv", glob)
	case path.IsAbs(rest) || slices.Contains(newPattern(rest), ".."):
		return fmt.Errorf("the Path %q leads outside --source", glob)
	}
	for _, segment := range newPattern(rest) {
		if _, err := path.Match(segment, ""); err != nil {
			return fmt.Errorf("the Path %q is not a valid pattern", glob)
		}
	}
	return nil
}

const wildcards = `*?[\`

// folder returns the leading folders that have no wildcard.
func (p pattern) folder() string {
	fixed := slices.IndexFunc(p, func(segment string) bool { return strings.ContainsAny(segment, wildcards) })
	if fixed < 0 {
		fixed = len(p) - 1
	}
	return path.Join(p[:fixed]...)
}

func (p pattern) matches(name string) bool { return p.walk(strings.Split(name, "/"), false) }

// enters reports whether a folder can hold a match.
func (p pattern) enters(folder string) bool { return p.walk(strings.Split(folder, "/"), true) }

func (p pattern) walk(name []string, folder bool) bool {
	switch {
	case len(name) == 0:
		return folder == (len(p) > 0)
	case len(p) == 0:
		return false
	case p[0] == "**":
		return p[1:].walk(name, folder) || !hidden(name[0]) && p.walk(name[1:], folder)
	}
	return matchSegment(p[0], name[0]) && p[1:].walk(name[1:], folder)
}

func hidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") || strings.HasPrefix(name, "~$")
}

// leftovers end the names of unfinished copies, backups and checksums that lie beside real files.
var leftovers = []string{
	"~", ".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".download", ".gstmp", "_copying_", "_$folder$",
	".bak", ".swp", ".lock", ".crc", ".md5", ".sha1", ".sha256", "thumbs.db", "desktop.ini",
}

// matchSegment matches one name, whose extension may be in capitals. A wildcard does not stand for
// the start of a hidden name, or the end of a leftover.
func matchSegment(glob, name string) bool {
	if glob == name {
		return true
	}
	if hidden(name) && glob[0] != name[0] {
		return false
	}
	lower := strings.ToLower(name)
	for _, end := range leftovers {
		if strings.HasSuffix(lower, end) && !strings.HasSuffix(strings.ToLower(glob), end) {
			return false
		}
	}
	if ok, _ := path.Match(glob, name); ok {
		return true
	}
	for i := range len(name) {
		if name[i] == '.' {
			if ok, _ := path.Match(glob, name[:i]+strings.ToLower(name[i:])); ok {
				return true
			}
		}
	}
	return false
}
