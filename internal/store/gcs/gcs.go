// Package gcs is the store in a bucket of Google Cloud Storage.
package gcs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"cloud.google.com/go/storage"
	"google.golang.org/api/iterator"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/base/retry"
	"github.com/atlas/atlas/internal/store"
)

// writeKey is the object metadata by which a writer knows its own object after a lost reply.
const writeKey = "atlas-write"

var (
	castagnoli    = crc32.MakeTable(crc32.Castagnoli)
	bucketPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`)
)

// gcs is a whole bucket. Sub narrows it to a prefix.
type gcs struct {
	bucket   string
	patience time.Duration
	// found is set once the bucket is known to exist.
	found atomic.Bool
}

// Open returns the store at gs://bucket/prefix. It contacts nobody.
func Open(uri string) (store.Store, error) {
	bucket, prefix := location.CutBucket(uri)
	prefix = strings.TrimRight(prefix, "/")
	if !bucketPattern.MatchString(bucket) || prefix != "" && store.CheckName(prefix) != nil {
		return nil, fault.Usage.Errorf("%q is not a GCS location: write gs://bucket/prefix", uri)
	}
	return store.Sub(&gcs{bucket: bucket, patience: defaultPatience}, prefix), nil
}

func (g *gcs) URI() string { return location.Bucket(g.bucket) }

// call runs a request until it succeeds or its fault is one that will not pass.
func (g *gcs) call(ctx context.Context, request func(*watchdog, *storage.BucketHandle) error) error {
	client, err := sharedClient()
	if err != nil {
		return err
	}
	err = retry.Do(ctx, transient, func(ctx context.Context) error {
		dog := watch(ctx, g.patience)
		defer dog.stop()
		return dog.explain(request(dog, client.Bucket(g.bucket)))
	})
	return g.note(err)
}

// note records what a reply says about the bucket, and adds the remedy for a refusal.
func (g *gcs) note(err error) error {
	if err == nil {
		g.found.Store(true)
	} else if status := statusOf(err); status == http.StatusUnauthorized {
		return fmt.Errorf("GCS did not accept the credentials, so sign in again: %w", err)
	} else if status == http.StatusForbidden {
		return fmt.Errorf("permission denied (the account needs roles/storage.objectUser on the bucket %s, "+
			"or roles/storage.objectViewer to read): %w", g.bucket, err)
	}
	return err
}

func (g *gcs) noBucket() error {
	return fmt.Errorf("the bucket %s does not exist: check its name, or create it", g.bucket)
}

// notFound explains a 404, which GCS gives for a missing bucket too. Listing tells them apart, and needs no
// permission on the bucket itself.
func (g *gcs) notFound(ctx context.Context, name string) error {
	if !g.found.Load() {
		if _, err := g.list(ctx, store.Range{Prefix: name, Shallow: true}); err != nil {
			return err
		}
	}
	return store.ErrNotFound
}

// objectInfo takes the time of creation: that of the last update moves with the metadata and the storage class.
func objectInfo(attrs *storage.ObjectAttrs) store.Info {
	return store.Info{
		Name: attrs.Name, Size: attrs.Size, Modified: attrs.Created.UTC(), Encoded: attrs.ContentEncoding == gzipEncoding,
		Generation: generationOf(attrs.Generation), Checksum: checksumOf(attrs.CRC32C, attrs.Size),
	}
}

// checksumOf returns "" for a CRC that GCS left out, which the library reports as 0. Listings leave it out
// under customer-managed keys.
func checksumOf(crc uint32, size int64) string {
	if crc == 0 && size != 0 {
		return ""
	}
	return fmt.Sprintf("%08x", crc)
}

func generationOf(number int64) store.Generation {
	return store.Generation(strconv.FormatInt(number, 10))
}

// numberOf returns 0 for a generation that GCS did not issue.
func numberOf(g store.Generation) int64 {
	number, err := strconv.ParseInt(string(g), 10, 64)
	if err != nil {
		return 0
	}
	return max(number, 0)
}

func (g *gcs) attrs(ctx context.Context, name string) (attrs *storage.ObjectAttrs, err error) {
	err = g.call(ctx, func(dog *watchdog, bucket *storage.BucketHandle) (err error) {
		attrs, err = bucket.Object(name).Attrs(dog.ctx)
		return err
	})
	if statusOf(err) == http.StatusNotFound {
		return nil, g.notFound(ctx, name)
	}
	return attrs, err
}

func (g *gcs) Stat(ctx context.Context, name string) (store.Info, error) {
	attrs, err := g.attrs(ctx, name)
	if err != nil {
		return store.Info{}, store.Describe(err, "reading", g, name)
	}
	return objectInfo(attrs), nil
}

func (g *gcs) List(ctx context.Context, r store.Range) ([]store.Info, error) {
	if err := store.CheckPrefix(r.Prefix); err != nil {
		return nil, store.Describe(err, "listing", g, "")
	}
	infos, err := g.list(ctx, r)
	return infos, store.Describe(err, "listing", g, r.Prefix)
}

func (g *gcs) list(ctx context.Context, r store.Range) ([]store.Info, error) {
	query := storage.Query{Prefix: r.Prefix, StartOffset: r.From, Projection: storage.ProjectionNoACL}
	if r.Shallow {
		query.Delimiter = "/"
	}
	if err := query.SetAttrSelection([]string{"Name", "Size", "Created", "Generation", "CRC32C", "ContentEncoding"}); err != nil {
		return nil, err
	}
	var infos []store.Info
	var last string
	err := g.call(ctx, func(dog *watchdog, bucket *storage.BucketHandle) error {
		query.StartOffset = max(query.StartOffset, last) // A retry goes on where the last attempt stopped.
		for objects := bucket.Objects(dog.ctx, &query); ; dog.progress() {
			attrs, err := objects.Next()
			if errors.Is(err, iterator.Done) {
				return nil
			} else if err != nil {
				return err
			}
			// Folders come without a name, and the console's placeholders for them end in a slash.
			if r.Folders {
				if attrs.Prefix > last {
					infos, last = append(infos, store.Info{Name: attrs.Prefix}), attrs.Prefix
				}
			} else if attrs.Name > last && !strings.HasSuffix(attrs.Name, "/") {
				infos, last = append(infos, objectInfo(attrs)), attrs.Name
			}
		}
	})
	if statusOf(err) == http.StatusNotFound {
		return nil, g.noBucket()
	} else if err != nil {
		return nil, err
	}
	return infos, nil
}

func (g *gcs) Put(ctx context.Context, name string, content io.ReadSeeker, expect store.Generation) (_ store.Info, err error) {
	defer func() { err = store.Describe(err, "writing", g, name) }()
	if err := store.CheckPut(name, expect); err != nil {
		return store.Info{}, err
	}
	condition := storage.Conditions{DoesNotExist: expect == store.Absent, GenerationMatch: numberOf(expect)}
	if expect != store.Absent && numberOf(expect) == 0 {
		return store.Info{}, store.ErrPrecondition
	}
	sum := crc32.New(castagnoli)
	if err := copyFromStart(sum, content, func() {}); err != nil {
		return store.Info{}, err
	}
	token := rand.Text()
	var attrs *storage.ObjectAttrs
	var inDoubt bool
	err = g.call(ctx, func(dog *watchdog, bucket *storage.BucketHandle) error {
		w := bucket.Object(name).If(condition).NewWriter(dog.ctx)
		w.ChunkSize = 0 // One streamed request, without a buffer: a retry rewinds the content instead.
		w.ContentType = "application/octet-stream"
		w.Metadata = map[string]string{writeKey: token}
		w.CRC32C, w.SendCRC32C = sum.Sum32(), true
		err := copyFromStart(w, content, dog.progress)
		if err == nil {
			err = w.Close()
			attrs = w.Attrs()
		}
		inDoubt = inDoubt || mayHaveApplied(err)
		return err
	})
	switch status := statusOf(err); {
	case err == nil:
		return objectInfo(attrs), nil
	case status == http.StatusPreconditionFailed && inDoubt:
		return g.recognise(ctx, name, token, expect)
	case status == http.StatusPreconditionFailed:
		return store.Info{}, store.ErrPrecondition
	case status == http.StatusNotFound:
		return store.Info{}, g.noBucket()
	default:
		return store.Info{}, err
	}
}

var errInDoubt = errors.New("a reply from GCS was lost and another writer has changed the object since, " +
	"so the outcome is unknown: run again")

// recognise settles a write that was refused after an attempt without a clear reply.
// Another writer's object in place of a new one counts as a lost race. In place of a replacement it proves
// nothing, because that writer may have built on this write.
func (g *gcs) recognise(ctx context.Context, name, token string, expect store.Generation) (store.Info, error) {
	attrs, err := g.attrs(ctx, name)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return store.Info{}, errInDoubt
	case err != nil:
		return store.Info{}, err
	case attrs.Metadata[writeKey] == token:
		return objectInfo(attrs), nil
	case expect == store.Absent:
		return store.Info{}, store.ErrPrecondition
	default:
		return store.Info{}, errInDoubt
	}
}

func copyFromStart(w io.Writer, content io.ReadSeeker, progress func()) error {
	if _, err := content.Seek(0, io.SeekStart); err != nil {
		return err
	}
	for {
		if _, err := io.CopyN(w, content, progressBytes); err == io.EOF { //nolint:errorlint // A wrapped EOF is a cut connection.
			return nil
		} else if err != nil {
			return err
		}
		progress()
	}
}

func (g *gcs) Delete(ctx context.Context, name string, expect store.Generation) (err error) {
	defer func() { err = store.Describe(err, "deleting", g, name) }()
	if err := store.CheckName(name); err != nil {
		return err
	}
	if expect != store.Current && expect != store.Absent {
		return g.deleteAt(ctx, name, numberOf(expect))
	}
	// Naming the generation keeps a retry from deleting an object that was written after the first attempt.
	for {
		attrs, err := g.attrs(ctx, name)
		switch {
		case errors.Is(err, store.ErrNotFound):
			return nil
		case err != nil:
			return err
		case expect == store.Absent:
			return store.ErrPrecondition
		}
		if err := g.deleteAt(ctx, name, attrs.Generation); errors.Is(err, errInDoubt) {
			return nil // The generation that was found is gone, one way or the other.
		} else if !errors.Is(err, store.ErrPrecondition) {
			return err
		}
	}
}

func (g *gcs) deleteAt(ctx context.Context, name string, generation int64) error {
	if generation == 0 {
		return store.ErrPrecondition
	}
	var inDoubt bool
	err := g.call(ctx, func(dog *watchdog, bucket *storage.BucketHandle) error {
		err := bucket.Object(name).If(storage.Conditions{GenerationMatch: generation}).Delete(dog.ctx)
		inDoubt = inDoubt || mayHaveApplied(err)
		return err
	})
	switch status := statusOf(err); {
	case status == http.StatusNotFound && inDoubt:
		return nil
	case status == http.StatusNotFound:
		if err := g.notFound(ctx, name); !errors.Is(err, store.ErrNotFound) {
			return err
		}
		return store.ErrPrecondition
	case status == http.StatusPreconditionFailed && inDoubt:
		return errInDoubt
	case status == http.StatusPreconditionFailed:
		return store.ErrPrecondition
	default:
		return err
	}
}
