// Package jsonrows reads the records of JSON, JSON Lines and GeoJSON files as rows.
package jsonrows

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/files"
	"github.com/atlas/atlas/internal/source/stage"
	"github.com/atlas/atlas/internal/source/text"
	"github.com/atlas/atlas/internal/source/value"
)

// Options are what JSON and GeoJSON have in common.
type Options struct {
	Encoding  string
	NullTexts []string
	Style     value.Style
	// AllowPartial accepts a reply that says it is cut short.
	AllowPartial bool
}

// JSON is the format of JSON and JSON Lines.
type JSON struct {
	Options
	// Records is the path to the records: keys with dots between them, or "." for the top.
	Records string
}

// Extensions implements files.Format.
func (JSON) Extensions() []string { return []string{".json", ".jsonl", ".ndjson"} }

// Open implements files.Format.
func (j JSON) Open(ctx context.Context, file *files.File, known stage.Known) (stage.Rows, error) {
	path, lower := j.path(), strings.ToLower(file.Name)
	mayBeWrapped := j.Records == "" && !strings.Contains(lower, ".jsonl") && !strings.Contains(lower, ".ndjson")
	return open(ctx, file, j.Options, nil, func(w *walker) error {
		if !mayBeWrapped || w.documents > 0 || w.peek() != '{' {
			return w.descend(path, j.Records)
		}
		return w.lone(known)
	})
}

func (j JSON) path() []string {
	return strings.FieldsFunc(strings.TrimPrefix(j.Records, "$."), func(r rune) bool { return r == '.' })
}

// record is a JSON value that stands for a row.
type record struct {
	value.Value
	line int64
}

// walker finds the records in a file's documents, which are its top-level values.
type walker struct {
	*value.Decoder
	yield     func(record) bool
	documents int
	records   int64
	reply     reply
}

var errStopped = errors.New("the reader was closed")

// peek returns the next character, or 0 and leaves the error to the next read.
func (w *walker) peek() byte {
	c, _ := w.Peek()
	return c
}

func (w *walker) emit(v value.Value, line int64) error {
	if w.records++; !w.yield(record{v, line}) {
		return errStopped
	}
	return nil
}

func (w *walker) value() (value.Value, int64, error) {
	w.peek()
	line := w.Line()
	v, err := w.Value()
	return v, line, err
}

func (w *walker) record() error {
	v, line, err := w.value()
	if err != nil {
		return err
	}
	return w.emit(v, line)
}

// items calls item at each item of an array.
func (w *walker) items(item func() error) error {
	_, err := w.Take("[")
	for first := true; err == nil; first = false {
		var more bool
		if more, err = w.More(']', first); !more {
			break
		}
		err = item()
	}
	return err
}

// members calls member at each value of an object.
func (w *walker) members(member func(key string) error) error {
	_, err := w.Take("{")
	for first := true; err == nil; first = false {
		var more bool
		if more, err = w.More('}', first); !more {
			break
		}
		var key string
		if key, err = w.Key(); err == nil {
			err = member(key)
		}
	}
	return err
}

// descend emits the records at the path, going through every item of an array on the way.
func (w *walker) descend(path []string, whole string) error {
	switch c := w.peek(); {
	case len(path) == 0 && c == '[':
		return w.items(w.record)
	case len(path) == 0:
		return w.record()
	case c == '[':
		return w.items(func() error { return w.follow(path, whole) })
	}
	return w.follow(path, whole)
}

func (w *walker) follow(path []string, whole string) error {
	var others []string
	found := false
	err := w.members(func(key string) error {
		// A key may have dots of its own.
		if parts := strings.Split(key, "."); len(parts) <= len(path) && slices.Equal(parts, path[:len(parts)]) {
			found = true
			return w.descend(path[len(parts):], whole)
		}
		if len(others) < 10 {
			others = append(others, value.Quote(key))
		}
		if slices.Equal(path, []string{"features"}) {
			return w.skip(key)
		}
		return w.Skip()
	})
	if err == nil && !found {
		return fmt.Errorf("Records is %q, but this object has no key %q (it has %s)", whole, path[0], strings.Join(others, ", ")) //nolint:staticcheck // the option's name
	}
	return err
}

// lone emits the file's first object, unless it is the only one and seems to be wrapped around the records.
func (w *walker) lone(known stage.Known) error {
	v, line, err := w.value()
	if errors.Is(err, value.ErrTooLarge) {
		return fmt.Errorf("%w; if the records are inside this object, set Records to their path", err)
	} else if err != nil {
		return err
	}
	if path := pathToRecords(v); path != "" && w.peek() == 0 && !slices.ContainsFunc(v.Keys, known.Has) {
		return fmt.Errorf(`the file is one object with a list of objects inside: set Records to %s if those are the records, or to "." if the whole is one`, value.Quote(path))
	}
	return w.emit(v, line)
}

func pathToRecords(v value.Value) string {
	for i, item := range v.Items {
		if item.Kind == value.List && len(item.Items) > 0 && item.Items[0].Kind == value.Object {
			return v.Keys[i]
		}
		if item.Kind == value.Object {
			if path := pathToRecords(item); path != "" {
				return v.Keys[i] + "." + path
			}
		}
	}
	return ""
}

// rows turns records into rows, with a column for each key in the order of first sight.
type rows struct {
	io.Closer
	decoded io.Reader
	name    string
	options Options
	header  stage.Header
	places  map[string]int
	// shape turns a record into a flat object. It is nil if the record is one already.
	shape func(value.Value) value.Value
	next  func() (record, bool)
	stop  func()
	err   error
}

// open reads a file by calling document at the start of each of its documents.
func open(ctx context.Context, file *files.File, o Options, shape func(value.Value) value.Value, document func(*walker) error) (*rows, error) {
	content, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	decoded, err := text.Decode(content, o.Encoding)
	if err != nil {
		return nil, errors.Join(files.Blame(err, file.Name, 1), content.Close())
	}
	r := &rows{
		Closer: content, decoded: decoded, name: file.Name, options: o, shape: shape, places: map[string]int{}, err: io.EOF,
		header: o.header(),
	}
	r.next, r.stop = iter.Pull(func(yield func(record) bool) {
		w := &walker{Decoder: value.NewDecoder(decoded), yield: yield}
		for ; ; w.documents++ {
			_, err := w.Peek()
			switch {
			case err == nil:
				w.reply = reply{}
				err = document(w)
			case err != io.EOF: //nolint:errorlint // a wrapped EOF is a file cut short
			case file.MayBeEmpty || w.documents > 0 && o.AllowPartial:
				return
			case w.documents > 0:
				if err = w.reply.check(w.records); err == nil {
					return
				}
			default:
				err = errors.New("the file is empty")
			}
			if err != nil {
				r.err = files.Blame(err, file.Name, w.Line())
				return
			}
		}
	})
	return r, nil
}

func (r *rows) Header() stage.Header {
	r.header.Facts = []source.Fact{{Name: "encoding", Value: text.EncodingOf(r.decoded)}}
	return r.header
}

func (r *rows) Close() error {
	r.stop()
	return r.Closer.Close()
}

func (r *rows) Next(row *stage.Row) error {
	rec, ok := r.next()
	if !ok {
		return r.err
	}
	if r.shape != nil {
		rec.Value = r.shape(rec.Value)
	}
	if rec.Kind != value.Object {
		problem := rec.Text
		if rec.Kind != value.Broken {
			problem = fmt.Sprintf("a record must be an object, but this is %s; Records says where the records are", value.Quote(string(rec.AppendJSON(nil))))
		}
		return files.Blame(errors.New(problem), r.name, rec.line)
	}
	return r.fill(row, rec.Parts, rec.line)
}

func (r *rows) fill(row *stage.Row, rec *value.Parts, line int64) error {
	row.Line, row.Values = line, row.Values[:0]
	for i, key := range rec.Keys {
		place, err := r.place(key)
		if err != nil {
			return err
		}
		for len(row.Values) <= place {
			row.Values = append(row.Values, value.Value{})
		}
		switch v := rec.Items[i]; {
		case v.Kind == value.Null, v.Kind == value.String && slices.Contains(r.options.NullTexts, v.Text):
		case row.Values[place].Kind != value.Null && row.Values[place].String() != v.String():
			row.Values[place] = value.Value{Kind: value.Broken, Text: "the record has the key twice, with different values"}
		default:
			row.Values[place] = v
		}
	}
	return nil
}

// place returns the column of a key.
func (r *rows) place(key string) (int, error) {
	place, ok := r.places[key]
	if !ok {
		if place = len(r.header.Columns); place == source.MaxColumns {
			return 0, stage.TooWide(r.name)
		}
		r.places[key], r.header.Columns = place, append(r.header.Columns, schema.Field{Name: key})
		if r.shape != nil && key == geometryColumn {
			r.header.Columns[place] = schema.Geometry(key, wgs84)
		}
	}
	return place, nil
}
