// Package location tells apart the kinds of place that a path or a URI can name. No other package tests for their schemes.
package location

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// The schemes of places that hold objects. A plain path has none.
const (
	File = "file"
	GCS  = "gs"
	// Volume is a cache volume of the Dagger engine, which only the launcher of containers can resolve.
	Volume = "cache"
)

var schemePattern = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*)://`)

// Cut returns the scheme in lower case, or "" for a plain path, and what follows it.
func Cut(uri string) (scheme, rest string) {
	if match := schemePattern.FindStringSubmatch(uri); match != nil {
		return strings.ToLower(match[1]), uri[len(match[0]):]
	}
	return "", uri
}

// HoldsURI reports whether there is a URI anywhere in the text.
func HoldsURI(text string) bool { return strings.Contains(text, "://") }

// IsLocal reports whether the URI names a place on this machine.
func IsLocal(uri string) bool { return is(uri, "") || is(uri, File) }

// IsWeb reports whether the URI is an HTTP or HTTPS URL.
func IsWeb(uri string) bool { return is(uri, "http") || is(uri, "https") }

// InBucket reports whether the URI names a place in GCS.
func InBucket(uri string) bool { return is(uri, GCS) }

// CutBucket splits the URI of a place in GCS into the bucket's name and the path inside it.
func CutBucket(uri string) (bucket, path string) {
	_, rest := Cut(uri)
	bucket, path, _ = strings.Cut(rest, "/")
	return bucket, path
}

// Bucket returns the URI of a whole bucket.
func Bucket(name string) string { return GCS + "://" + name }

// Same reports whether two stores' URIs name one place, as a folder and a symbolic link to it do.
func Same(a, b string) bool {
	if a == b || !filepath.IsAbs(a) || !filepath.IsAbs(b) {
		return a == b
	}
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// Within reports whether an absolute path lies in a folder, under any of the folder's names.
func Within(folder, path string) bool {
	parent := filepath.Dir(path)
	return parent != path && (Same(folder, parent) || Within(folder, parent))
}

func is(uri, want string) bool {
	scheme, _ := Cut(uri)
	return scheme == want
}
