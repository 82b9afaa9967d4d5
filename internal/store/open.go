package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
)

var (
	schemePattern = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*)://`)
	bucketPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`)
)

// Open returns the store at a path, a file:// URI or a gs:// URI. It reads nothing and creates nothing.
func Open(_ context.Context, uri string) (Store, error) {
	switch scheme := schemeOf(uri); scheme {
	case "":
		return openLocal(uri)
	case "file":
		u, err := url.Parse(uri)
		if err != nil || u.Host != "" && u.Host != "localhost" || u.RawQuery != "" || u.Fragment != "" {
			return nil, fault.Usage.Errorf("%q is not a file URI: write file:///absolute/path, or just the path", uri)
		}
		return openLocal(u.Path)
	case "gs":
		bucket, prefix, _ := strings.Cut(uri[len("gs://"):], "/")
		prefix = strings.TrimRight(prefix, "/")
		if !bucketPattern.MatchString(bucket) || prefix != "" && checkName(prefix) != nil {
			return nil, fault.Usage.Errorf("%q is not a GCS location: write gs://bucket/prefix", uri)
		}
		return Sub(&gcs{bucket: bucket, patience: defaultPatience}, prefix), nil
	default:
		// The rest of the URI may hold a password.
		return nil, fault.Usage.Errorf("%s:// locations are not supported: use a local folder or gs://bucket/prefix", scheme)
	}
}

// IsLocal reports whether the URI names a folder on this machine.
func IsLocal(uri string) bool { return schemeOf(uri) == "" || schemeOf(uri) == "file" }

func schemeOf(uri string) string {
	if match := schemePattern.FindStringSubmatch(uri); match != nil {
		return strings.ToLower(match[1])
	}
	return ""
}

func openLocal(path string) (Store, error) {
	if path == "" {
		return nil, fault.Usage.Errorf("the location is empty: give a folder or gs://bucket/prefix")
	}
	root, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("resolving %s: %w", path, err)
	}
	return &local{root: root}, nil
}

// Read returns the current content of a small object.
func Read(ctx context.Context, s Store, name string) ([]byte, Info, error) {
	r, info, err := s.Get(ctx, name, Current)
	if err != nil {
		return nil, Info{}, err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, Info{}, fmt.Errorf("reading %s: %w", join(s.URI(), name), err)
	}
	return data, info, nil
}

// Write stores data if the object is at the expected generation.
func Write(ctx context.Context, s Store, name string, data []byte, expect Generation) (Info, error) {
	return s.Put(ctx, name, bytes.NewReader(data), expect)
}

// Files is the part of a store that works on files of this machine without copying them.
// A wrapper passes it on through Upload and Locate. One that does not is still correct, but copies.
type Files interface {
	// Upload does what the function Upload promises.
	Upload(ctx context.Context, name, localPath string) error
	// Locate does what the function Locate promises.
	Locate(ctx context.Context, name string) (string, error)
}

// Upload creates an object from a finished file, and fails with ErrPrecondition if the object exists.
// The two may share their bytes, so the caller may read or remove the file afterwards, but not write to it.
func Upload(ctx context.Context, s Store, name, localPath string) error {
	if files, ok := s.(Files); ok {
		return files.Upload(ctx, name, localPath)
	}
	return putFile(ctx, s, name, localPath)
}

// Locate returns the path of the object's own file, or "" if the store does not keep it on this machine.
// It fails with ErrNotFound if the file should be here and is not.
func Locate(ctx context.Context, s Store, name string) (string, error) {
	if files, ok := s.(Files); ok {
		return files.Locate(ctx, name)
	}
	return "", checkName(name)
}

func putFile(ctx context.Context, s Store, name, localPath string) error {
	f, err := os.Open(localPath)
	if err != nil {
		return fmt.Errorf("writing %s: %w", join(s.URI(), name), err)
	}
	defer f.Close()
	_, err = s.Put(ctx, name, f, Absent)
	return err
}

func join(uri, name string) string { return strings.TrimSuffix(uri, "/") + "/" + name }

// checkName refuses names that could lead outside the tree, or that mean different things in different stores.
func checkName(name string) error {
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." || part == ".." || strings.ContainsRune(part, 0) || strings.HasPrefix(part, stagedPrefix) {
			return fmt.Errorf("%q is not a valid object name: it must be a relative path without empty, . or .. parts", name)
		}
	}
	return nil
}

// checkPrefix is checkName for a prefix, whose last part may be incomplete.
func checkPrefix(prefix string) error {
	if checkName(prefix+"x") != nil {
		return fmt.Errorf("%q is not a valid prefix: it must be a relative path without empty, . or .. parts", prefix)
	}
	return nil
}

func checkPut(name string, expect Generation) error {
	if expect == Current {
		return errors.New("a write needs the generation that it expects, or Absent")
	}
	return checkName(name)
}

// describe adds the action and the object to an error.
func describe(err error, action string, s Store, name string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", action, join(s.URI(), name), err)
}
