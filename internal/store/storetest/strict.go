package storetest

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fsouza/fake-gcs-server/fakestorage"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/location"
)

const (
	// pageSize is far below the service's 1,000, which is only an upper bound.
	pageSize = 5
	// cutFrom is the size from which a download is cut. Cutting all would fill a test with pauses.
	cutFrom = 16 << 10
	// hotFor stands for the second within which GCS may refuse another write to a name.
	hotFor = 20 * time.Millisecond
)

// StrictBucket is a bucket that does all that Google's documentation allows it to, where the emulator is lenient:
//
//   - A download has no Last-Modified, and no Content-Length if GCS unpacks it, in which case Range is ignored.
//   - The first download of a large object is cut, and the next request for the object gets a 503.
//   - A listing has only the fields asked for, and no checksums, as under customer-managed keys.
//   - Its pages are short, count folders and objects together, and may be empty.
//   - A write gets a 429 if the name has just been written to.
type StrictBucket struct {
	// URI is gs://bucket/prefix.
	URI string

	tb   testing.TB
	fake *fakestorage.Server

	mu sync.Mutex
	// cut and touched are by name and generation, the others by name.
	cut, touched map[string]bool
	unavailable  map[string]bool
	written      map[string]time.Time
	requests     map[string]int
}

// StrictGCS is GCS with a StrictBucket.
func StrictGCS(tb testing.TB) *StrictBucket {
	tb.Helper()
	uri := GCS(tb)
	e, _ := sharedEmulator()
	b := &StrictBucket{
		URI: uri, tb: tb, fake: e.fake, cut: map[string]bool{}, touched: map[string]bool{},
		unavailable: map[string]bool{}, written: map[string]time.Time{}, requests: map[string]int{},
	}
	bucket, _ := location.CutBucket(uri)
	e.strict.Store(bucket, b)
	return b
}

// Put creates or replaces an object, as a provider would. encoding is its Content-Encoding.
func (b *StrictBucket) Put(name string, content []byte, encoding string) {
	bucket, prefix := location.CutBucket(b.URI)
	b.fake.CreateObject(fakestorage.Object{
		ObjectAttrs: fakestorage.ObjectAttrs{BucketName: bucket, Name: prefix + "/" + name, ContentEncoding: encoding}, Content: content,
	})
}

// Touch changes the metadata of the objects whose names start so, as a lifecycle rule would a day later.
func (b *StrictBucket) Touch(start string) {
	b.tb.Helper()
	bucket, prefix := location.CutBucket(b.URI)
	listed, err := b.fake.ListObjectsWithOptionsPaginated(bucket, fakestorage.ListOptions{Prefix: prefix + "/" + start})
	require.NoError(b.tb, err)
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, o := range listed.Objects {
		b.touched[o.Name+"#"+strconv.FormatInt(o.Generation, 10)] = true
	}
}

// The kinds of request that a StrictBucket counts.
const (
	Downloads    = "downloads"
	CutDownloads = "cut downloads"
	Lookups      = "requests for an object's metadata"
	HotWrites    = "writes refused as too frequent"
)

// Count returns how many requests of a kind there were since it was last asked.
func (b *StrictBucket) Count(kind string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer delete(b.requests, kind)
	return b.requests[kind]
}

// serve answers a request with the help of the emulator, and reports whether the reply is to be cut.
func (b *StrictBucket) serve(reply *httptest.ResponseRecorder, r *http.Request, name string, emulate http.HandlerFunc) (cut bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case r.Method != http.MethodGet:
		b.write(reply, r, name, emulate)
	case name == "":
		b.list(reply, r, emulate)
	case r.URL.Query().Get("alt") == "media":
		return b.download(reply, r, name, emulate)
	default:
		b.requests[Lookups]++
		var o resource
		if emulate(reply, r); decode(reply, &o) {
			encode(reply, b.updated(o))
		}
	}
	return false
}

func (b *StrictBucket) write(reply *httptest.ResponseRecorder, r *http.Request, name string, emulate http.HandlerFunc) {
	if name == "" {
		name = r.URL.Query().Get("name")
	}
	if time.Since(b.written[name]) < hotFor {
		b.requests[HotWrites]++
		refuse(reply, http.StatusTooManyRequests)
	} else if emulate(reply, r); reply.Code < http.StatusMultipleChoices {
		b.written[name] = time.Now()
	}
}

func (b *StrictBucket) download(reply *httptest.ResponseRecorder, r *http.Request, name string, emulate http.HandlerFunc) (cut bool) {
	b.requests[Downloads]++
	if b.unavailable[name] {
		delete(b.unavailable, name)
		refuse(reply, http.StatusServiceUnavailable)
		return false
	}
	emulate(reply, r)
	header := reply.Header()
	header.Del("Last-Modified")
	if header.Get("X-Goog-Stored-Content-Encoding") == "gzip" && header.Get("Content-Encoding") == "" {
		header.Del("Content-Length")
	}
	id := name + "#" + header.Get("X-Goog-Generation")
	if reply.Body.Len() < cutFrom || b.cut[id] {
		return false
	}
	b.requests[CutDownloads]++
	b.cut[id], b.unavailable[name] = true, true
	return true
}

// resource is an object's metadata.
type resource map[string]json.RawMessage

func (o resource) text(field string) string {
	var text string
	_ = json.Unmarshal(o[field], &text)
	return text
}

func (b *StrictBucket) updated(o resource) resource {
	if b.touched[o.text("name")+"#"+o.text("generation")] {
		o["updated"], _ = json.Marshal(time.Now().Add(24 * time.Hour))
		o["metageneration"] = json.RawMessage(`"2"`)
	}
	return o
}

type page struct {
	Items    []resource `json:"items,omitempty"`
	Prefixes []string   `json:"prefixes,omitempty"`
	Next     string     `json:"nextPageToken,omitempty"`
}

var itemFields = regexp.MustCompile(`items\((.*)\)`)

// list cuts a page out of the whole listing. A token is the last name before its page, behind a letter that
// says whether the page is to be empty. Only the second page is.
func (b *StrictBucket) list(reply *httptest.ResponseRecorder, r *http.Request, emulate http.HandlerFunc) {
	query := r.URL.Query()
	token, fields := query.Get("pageToken"), itemFields.FindStringSubmatch(query.Get("fields"))
	if after, empty := strings.CutPrefix(token, "e"); empty {
		encode(reply, page{Next: "f" + after})
		return
	}
	query.Del("pageToken")
	query.Del("maxResults")
	r.URL.RawQuery = query.Encode()
	var all, p page
	if emulate(reply, r); !decode(reply, &all) {
		return
	}
	// A folder has no resource.
	entries := map[string]resource{}
	for _, folder := range all.Prefixes {
		entries[folder] = nil
	}
	for _, o := range all.Items {
		entries[o.text("name")] = o
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(entries)), func(name string) bool { return name <= strings.TrimPrefix(token, "f") })
	if len(names) > pageSize {
		names = names[:pageSize]
		if p.Next = "f" + names[pageSize-1]; token == "" {
			p.Next = "e" + names[pageSize-1]
		}
	}
	for _, name := range names {
		o := entries[name]
		if o == nil {
			p.Prefixes = append(p.Prefixes, name)
			continue
		}
		maps.DeleteFunc(b.updated(o), func(field string, _ json.RawMessage) bool {
			return field == "crc32c" || field == "md5Hash" || fields != nil && !slices.Contains(strings.Split(fields[1], ","), field)
		})
		p.Items = append(p.Items, o)
	}
	encode(reply, p)
}

// decode takes the body out of a reply that is a success.
func decode[T page | resource](reply *httptest.ResponseRecorder, into *T) bool {
	if reply.Code != http.StatusOK || json.Unmarshal(reply.Body.Bytes(), into) != nil {
		return false
	}
	reply.Body.Reset()
	reply.Header().Del("Content-Length")
	return true
}

func encode[T page | resource](reply *httptest.ResponseRecorder, body T) {
	_ = json.NewEncoder(reply).Encode(body)
}
