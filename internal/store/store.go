package store

import (
	"context"
	"errors"
	"io"
	"time"
)

var (
	// ErrNotFound means that the object, or the generation asked for, does not exist.
	// A lack of permission is never ErrNotFound.
	ErrNotFound = errors.New("object not found")
	// ErrPrecondition means that the object was not at the expected generation, so nothing was changed.
	// After any other error from a write, the write may or may not have happened.
	ErrPrecondition = errors.New("object changed")
)

// Generation identifies one state of an object. It is opaque, and changes whenever the content does.
type Generation string

const (
	// Absent is the generation of an object that does not exist.
	Absent Generation = "absent"
	// Current lets Get and Delete act on whichever generation they find.
	Current Generation = ""
)

// Info describes an object.
type Info struct {
	// Name is relative to the store's root, with forward slashes.
	Name string
	Size int64
	// Modified is when the content was written, whatever has become of the metadata since.
	// Get leaves it zero, because a download from GCS does not tell.
	Modified   time.Time
	Generation Generation
	// Checksum is the content's CRC-32C as 8 hex digits, where the store knows it without reading.
	// Stat may know it where List does not.
	Checksum string
	// Encoded is set if the object is stored compressed, and Get unpacks it. Size and Checksum are of what is stored.
	Encoded bool
}

// Range selects the objects whose names start with Prefix and are not below From.
type Range struct {
	Prefix, From string
	// Shallow leaves out names with a slash after the prefix.
	Shallow bool
	// Folders, with Shallow, lists the folders instead of the objects: each by its name and a final slash.
	// A local folder is listed even if it is empty.
	Folders bool
}

// Store is a tree of objects, safe for concurrent use by goroutines and processes.
// A name that would lead outside the tree is refused. Faults that can pass are retried inside a call.
type Store interface {
	// URI names the root: an absolute path, or gs://bucket/prefix.
	URI() string
	// Get opens an object at a generation.
	Get(ctx context.Context, name string, at Generation) (io.ReadCloser, Info, error)
	// List returns the objects in the range, in byte order of their names. A missing folder is empty.
	List(ctx context.Context, r Range) ([]Info, error)
	// Put replaces the object, atomically and durably, if it is at the expected generation,
	// which is Absent to create it. Of several racing writers exactly one succeeds.
	Put(ctx context.Context, name string, content io.ReadSeeker, expect Generation) (Info, error)
	// Delete removes the object if it is at the expected generation. With Current, a missing object is no error.
	Delete(ctx context.Context, name string, expect Generation) error
}
