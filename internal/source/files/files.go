// Package files is the part of a source that every file format shares. It owns where files are
// (a folder, a bucket or a URL), their checksums and generations, markers, and unpacking.
package files

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/stage"
)

// Format reads one kind of file.
type Format interface {
	// Extensions picks the format's files out of a zip archive.
	Extensions() []string
	// Open starts reading the file. known holds the names that its columns are expected to have.
	Open(ctx context.Context, file *File, known stage.Known) (stage.Rows, error)
}

// MessageFormat is a Format whose records may be Debezium's messages.
type MessageFormat interface {
	// Debezium returns the format of the changes in them. order is as in source.Enveloped.
	Debezium(order []string) Format
}

// Debezium implements source.Enveloped.
func (s Source) Debezium(order []string) (source.Source, bool) {
	messages, ok := s.Format.(MessageFormat)
	if ok {
		s.Format = messages.Debezium(order)
	}
	return s, ok
}

// Source is a source.Source of files.
type Source struct {
	// Path is a pattern under the root, a gs:// pattern, or an http(s):// URL.
	Path string
	// Marker is a file that must lie beside the matching ones, and be written after them.
	Marker string
	// Member is a pattern for the files to read in a zip archive.
	Member string
	// HeaderSecret names the environment variable that holds an HTTP header.
	HeaderSecret string
	// TokenPrefix, if set, is the start of that header. The variable then holds only a token, and the option is called TokenSecret.
	TokenPrefix string
	Format      Format
	// Definition describes the format and its options.
	Definition string
	// Err is a mistake in the format's options.
	Err error
}

// place is where files are kept.
type place interface {
	// list returns the objects on offer, in any order.
	list(ctx context.Context) ([]source.Object, error)
	// open reads an object. If it is no longer as listed, it fails by the time it has been read.
	open(ctx context.Context, o source.Object) (io.ReadCloser, error)
	// pin makes the object, as listed, a file at the path.
	pin(ctx context.Context, o source.Object, path string) error
}

// Spec implements source.Source.
func (s Source) Spec() (source.Spec, error) {
	spec := source.Spec{Label: s.Path, Holds: s.Holds, Extends: s.Extends, UsesRoot: !location.HoldsURI(s.Path)}
	err, identity := s.Err, s.Path
	switch {
	case err != nil:
	case location.IsWeb(s.Path):
		if spec.Label, err = publicURL(s.Path); err == nil && s.Marker != "" {
			err = errors.New("a URL cannot have a Marker")
		}
		identity = fmt.Sprintf("%x", sha256.Sum256([]byte(s.Path)))
	case s.HeaderSecret != "":
		err = errors.New("HeaderSecret is for an http(s):// Path only")
	default:
		err = checkPattern(s.Path)
	}
	if _, bad := path.Match(s.Member, ""); err == nil && bad != nil {
		err = fmt.Errorf("the Member %q is not a valid pattern", s.Member)
	}
	if err == nil && strings.Contains(s.Marker, "/") {
		err = fmt.Errorf("the Marker %q must be the bare name of a file beside the delivered ones", s.Marker)
	}
	if err != nil {
		return source.Spec{}, fault.Usage.Wrap(err)
	}
	if spec.Definition = fmt.Sprintf("%s path=%q", s.Definition, identity); s.Member != "" {
		spec.Definition += fmt.Sprintf(" member=%q", s.Member)
	}
	if s.HeaderSecret != "" {
		spec.Secrets = []string{s.HeaderSecret}
	}
	return spec, nil
}

func (s Source) place(ctx context.Context, env source.Env) (place, error) {
	if _, err := s.Spec(); err != nil {
		return nil, err
	}
	if location.IsWeb(s.Path) {
		return newWeb(s, env)
	}
	env.Previous = partsOf(env.Previous...)
	root, glob := env.Root, s.Path
	if location.InBucket(s.Path) {
		name, rest := location.CutBucket(s.Path)
		root, glob = location.Bucket(name), rest
	}
	want := selection{pattern: newPattern(glob), marker: s.Marker, sidecars: sidecarsOf(s.Format)}
	switch {
	case root == "":
		return nil, fault.Usage.Errorf("%s is relative to --source, which is not given", s.Path)
	case location.InBucket(root):
		return newBucket(ctx, root, want, env.Previous)
	}
	return &folder{root: root, selection: want, previous: env.Previous}, nil
}

// List implements source.Source.
func (s Source) List(ctx context.Context, env source.Env) ([]source.Object, error) {
	at, err := s.place(ctx, env)
	if err != nil {
		return nil, err
	}
	objects, err := at.list(ctx)
	if err == nil {
		objects, err = sidecarsOf(s.Format).bundle(objects)
	}
	slices.SortFunc(objects, func(a, b source.Object) int { return strings.Compare(a.Name, b.Name) })
	return objects, err
}

// Stage implements source.Source.
func (s Source) Stage(ctx context.Context, env source.Env, objects []source.Object, want source.Request) (source.Staged, error) {
	at, err := s.place(ctx, env)
	if err != nil {
		return source.Staged{}, err
	}
	if shared, ok := at.(reachable); ok && env.Cluster != nil {
		return s.stageFor(ctx, env, shared, objects, want)
	}
	return s.stage(ctx, env, at, objects, want, nil)
}

// stage does not read the objects for which remote has an input.
func (s Source) stage(ctx context.Context, env source.Env, at place, objects []source.Object, want source.Request, remote map[string]stage.Input,
) (source.Staged, error) {
	dir, err := os.MkdirTemp(env.Scratch, "files-")
	if err != nil {
		return source.Staged{}, err
	}
	held, found := make([]object, len(objects)), make([][]*File, len(objects))
	group, fetching := errgroup.WithContext(ctx)
	group.SetLimit(downloads)
	for i, o := range objects {
		if _, ok := remote[o.Name]; ok {
			continue
		}
		parts := partsOf(o)
		held[i] = object{Object: parts[0], at: at, dir: dir}
		defer held[i].close()
		group.Go(func() (err error) {
			found[i], err = s.unpack(fetching, &held[i], parts[1:], want.Changes)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return source.Staged{}, err
	}
	known := stage.KnownOf(want)
	var inputs []stage.Input
	for i, o := range objects {
		if input, ok := remote[o.Name]; ok {
			inputs = append(inputs, input)
		}
		for _, file := range found[i] {
			inputs = append(inputs, stage.Input{Name: file.Name, Open: func(ctx context.Context) (stage.Rows, error) {
				return s.Format.Open(ctx, file, known)
			}})
		}
	}
	staged, err := stage.Run(ctx, env.Scratch, inputs, want)
	for _, o := range held {
		if o.pinned.Path != "" {
			staged.Linked = append(staged.Linked, o.pinned)
		}
	}
	if err = cmp.Or(staged.Verify(ctx), err); err != nil { // a file that is being written is not to blame for its content
		return source.Staged{}, err
	}
	return staged, nil
}

// downloads is how many objects are fetched at once.
const downloads = 8

// selection is the files that a source wants from a folder or a bucket.
type selection struct {
	pattern  pattern
	marker   string
	sidecars sidecars
}

// markerSlack allows for tools that copy a finished folder, marker and all, in no particular order.
const markerSlack = 2 * time.Second

// pick returns the matching objects and their sidecars, if each has its marker. entries includes the markers.
func (s selection) pick(entries []source.Object) ([]source.Object, error) {
	markers := map[string]time.Time{}
	var picked []source.Object
	for _, o := range entries {
		if path.Base(o.Name) == s.marker {
			markers[o.Name] = o.Modified
		} else if s.pattern.matches(o.Name) {
			picked = append(picked, o)
		}
	}
	if picked = s.sidecars.complete(picked, entries); s.marker == "" {
		return picked, nil
	}
	missing := func(name string) error {
		return fault.Rejected.Errorf("the marker file %s is missing, so the delivery is not complete: run again once it is there", name)
	}
	if len(markers) == 0 && len(picked) == 0 {
		return nil, missing(path.Join(s.pattern.folder(), s.marker))
	}
	for _, o := range picked {
		name := path.Join(path.Dir(o.Name), s.marker)
		if written, ok := markers[name]; !ok {
			return nil, missing(name)
		} else if o.Modified.After(written.Add(markerSlack)) {
			return nil, fault.Rejected.Errorf("%s is newer than the marker file %s, so the delivery is not complete: the marker must be written last", o.Name, name)
		}
	}
	return picked, nil
}

func byName(objects []source.Object) map[string]source.Object {
	named := map[string]source.Object{}
	for _, o := range objects {
		named[o.Name] = o
	}
	return named
}

// accessError is a failure to get at a file's bytes, for which its content is not to blame.
type accessError struct{ error }

func (e accessError) Unwrap() error { return e.error }

func changed(name string) error {
	return accessError{fmt.Errorf("%s changed after it was listed: run again when the delivery is complete", name)}
}

// Blame turns an error that was met at a line of a file, or at line 0 for none, into the error to
// report. It is of class fault.Rejected unless the file could not be got at.
func Blame(err error, name string, line int64) error {
	if _, ok := errors.AsType[accessError](err); ok || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if line > 0 {
		return fault.Rejected.Errorf("%s, line %d: %w", name, line, err)
	}
	return fault.Rejected.Errorf("%s: %w", name, err)
}

// NewChecksum returns the hash behind Object.Checksum.
func NewChecksum() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

// Checksum spells a hash as Object.Checksum has it.
func Checksum(h hash.Hash32) string { return fmt.Sprintf("%08x", h.Sum32()) }

// SpoolPath is where List leaves the content of an object for Stage.
func SpoolPath(scratch string, o source.Object) string {
	return filepath.Join(scratch, fmt.Sprintf("spool-%x-%s", sha256.Sum256([]byte(o.Name)), o.Checksum))
}

// Spool saves what write produces as the content of the named object, at SpoolPath.
func Spool(scratch, name string, write func(io.Writer) error) (source.Object, error) {
	f, err := os.CreateTemp(scratch, "spooling-")
	if err != nil {
		return source.Object{}, err
	}
	defer os.Remove(f.Name())
	sum := NewChecksum()
	err = write(io.MultiWriter(f, sum))
	size, seekErr := f.Seek(0, io.SeekCurrent)
	if err = errors.Join(err, seekErr, f.Close()); err != nil {
		return source.Object{}, err
	}
	o := source.Object{Name: name, Size: size, Checksum: Checksum(sum)}
	return o, os.Rename(f.Name(), SpoolPath(scratch, o))
}

// save writes r to a new file.
func save(path string, r io.Reader) error {
	f, err := os.Create(path)
	if err != nil {
		return accessError{err}
	}
	_, err = io.Copy(f, r)
	if _, ok := errors.AsType[*os.PathError](err); ok {
		err = accessError{err}
	}
	if closeErr := f.Close(); err == nil && closeErr != nil {
		return accessError{closeErr}
	}
	return err
}
