package store

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/atlas/atlas/internal/base/parallel"
)

// Span is a stretch of an object. A negative Offset counts from the end.
type Span struct{ Offset, Length int64 }

// Tail is the last bytes of an object.
func Tail(length int64) Span { return Span{Offset: -length, Length: length} }

// End is the offset after the span.
func (s Span) End() int64 { return s.Offset + s.Length }

// Within returns what an object of that size has of the span.
func (s Span) Within(size int64) Span {
	if s.Offset < 0 {
		s.Offset = max(0, size+s.Offset)
	}
	return Span{Offset: s.Offset, Length: max(0, min(s.Length, size-s.Offset))}
}

// Spans is the part of a store that reads a stretch of an object without the rest.
// A wrapper passes it on through ReadSpan. One that does not is still correct, but reads all that comes before.
type Spans interface {
	// ReadSpan does what the function ReadSpan promises.
	ReadSpan(ctx context.Context, name string, span Span) ([]byte, int64, error)
}

var (
	// ErrEncoded means that an object can only be read whole, and not by other engines.
	ErrEncoded = errors.New("it is stored with a Content-Encoding")
	// ErrSize means that an object is not as long as it was said to be.
	ErrSize = errors.New("it does not have the expected size")
)

// ReadSpan returns what an object has of a span that is not empty, and the object's size. It can fail with ErrEncoded,
// or with ErrSize if the span begins beyond the end.
func ReadSpan(ctx context.Context, s Store, name string, span Span) (data []byte, size int64, err error) {
	if spans, ok := s.(Spans); ok {
		return spans.ReadSpan(ctx, name, span)
	}
	r, info, err := s.Get(ctx, name, Current)
	if err != nil {
		return nil, 0, err
	}
	defer r.Close()
	if info.Encoded {
		return nil, 0, Describe(ErrEncoded, "reading", s, name)
	}
	span = span.Within(info.Size)
	if file, ok := r.(io.Seeker); ok {
		_, err = file.Seek(span.Offset, io.SeekStart)
	} else {
		_, err = io.CopyN(io.Discard, r, span.Offset)
	}
	if data = make([]byte, span.Length); err == nil {
		_, err = io.ReadFull(r, data)
	}
	return data, info.Size, Describe(err, "reading", s, name)
}

// Join returns, in order, spans that cover the given ones. Those that are at most gap bytes apart become one.
func Join(spans []Span, gap int64) (joined []Span) {
	for _, s := range slices.SortedFunc(slices.Values(spans), func(a, b Span) int { return cmp.Compare(a.Offset, b.Offset) }) {
		switch last := len(joined) - 1; {
		case s.Length == 0:
		case last >= 0 && s.Offset <= joined[last].End()+gap:
			joined[last].Length = max(joined[last].End(), s.End()) - joined[last].Offset
		default:
			joined = append(joined, s)
		}
	}
	return joined
}

// Gather returns the bytes of each span. It reads joined ones, at most limit at once, and read must return all of each.
func Gather(ctx context.Context, spans []Span, gap int64, limit int, read func(context.Context, Span) ([]byte, error)) ([][]byte, error) {
	joined := Join(spans, gap)
	data, err := parallel.Map(ctx, limit, joined, read)
	if err != nil {
		return nil, err
	}
	found := make([][]byte, len(spans))
	for i, s := range spans {
		if s.Length > 0 {
			at, _ := slices.BinarySearchFunc(joined, s, func(j, s Span) int { return cmp.Compare(j.End(), s.End()) })
			found[i] = data[at][s.Offset-joined[at].Offset:][:s.Length]
		}
	}
	return found, nil
}

// Ending reads an immutable object from its end, as one does for a footer, and fetches no more than that takes.
type Ending struct {
	Size int64

	tail []byte
	more func(length int64) ([]byte, int64, error)
}

// OpenEnding fetches the last bytes of an object.
func OpenEnding(ctx context.Context, s Store, name string) (e *Ending, err error) {
	const usualFooter = 64 << 10
	e = &Ending{more: func(length int64) ([]byte, int64, error) { return ReadSpan(ctx, s, name, Tail(length)) }}
	e.tail, e.Size, err = e.more(usualFooter)
	return e, err
}

// ReadAt implements io.ReaderAt, for one goroutine.
func (e *Ending) ReadAt(p []byte, offset int64) (n int, err error) {
	length := e.Size - offset
	if offset < 0 || length <= 0 {
		return 0, io.EOF
	}
	if length > int64(len(e.tail)) {
		if e.tail, _, err = e.more(length); err != nil {
			return 0, err
		}
	}
	if length > int64(len(e.tail)) {
		return 0, io.ErrUnexpectedEOF
	}
	if n = copy(p, e.tail[int64(len(e.tail))-length:]); n < len(p) {
		return n, io.EOF
	}
	return n, nil
}
