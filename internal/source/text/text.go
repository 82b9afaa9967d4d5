// Package text decodes text files to UTF-8. The decoders are those of golang.org/x/text.
package text

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// window is how much is decoded at a time. Which files pass for Windows-1252 depends on it.
const window = 64 << 10

var (
	utf16LE = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	utf16BE = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)

	errMixed   = errors.New("the text is partly UTF-8 and partly not: have it saved in one encoding, or set Encoding")
	errUnknown = errors.New(`the text is neither UTF-8 nor evidently Windows-1252: set Encoding, for example to "windows-1251" or "shift_jis"`)
)

// Check says whether Decode knows the name of an encoding.
func Check(name string) error {
	_, err := lookup(name)
	return err
}

// MayBeUTF8 reports whether Decode, with that name for the encoding, leaves UTF-8 as it is.
func MayBeUTF8(name string) bool {
	e, _ := lookup(name)
	return name == "" || e == unicode.UTF8
}

func lookup(name string) (encoding.Encoding, error) {
	e, err := htmlindex.Get(name)
	if err != nil {
		e, _ = ianaindex.IANA.Encoding(name)
	}
	if e == nil && name != "" {
		return nil, fmt.Errorf(`the Encoding %q is unknown; use a name such as "utf-8", "windows-1251" or "shift_jis"`, name)
	}
	return e, nil
}

// Decode returns r as UTF-8 without a byte order mark. A mark overrides the named encoding. With
// neither, the text is UTF-16, UTF-8 or Windows-1252, whichever it evidently is. No byte is ever
// replaced: the reader fails at the first that the encoding lacks.
func Decode(r io.Reader, name string) (io.Reader, error) {
	e, err := lookup(name)
	if err != nil {
		return nil, err
	}
	in := bufio.NewReaderSize(r, window)
	head, err := in.Peek(512)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	var zeros [2]int
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	for odd, utf16 := range []encoding.Encoding{utf16BE, utf16LE} {
		if e == nil && zeros[odd] > len(head)/8 && zeros[1-odd] <= zeros[odd]/8 {
			e = utf16
		}
	}
	// unicode.BOMOverride does not tell which encoding it chose, and so what to check.
	for mark, marked := range map[string]encoding.Encoding{"\xef\xbb\xbf": unicode.UTF8, "\xff\xfe": utf16LE, "\xfe\xff": utf16BE} {
		if bytes.HasPrefix(head, []byte(mark)) {
			e = marked
			_, _ = in.Discard(len(mark)) // it is in the buffer
		}
	}
	switch e {
	case nil:
		u := new(unnamed)
		return &reader{in: in, step: u.step, unnamed: u}, nil
	case unicode.UTF8:
		return &reader{in: in, step: (&unnamed{notUTF8: errors.New("the text is not UTF-8, which its byte order mark or Encoding says it is")}).step}, nil
	case utf16LE, utf16BE:
		return &reader{in: in, name: "utf-16", step: strict(e, errors.New("the text is not valid UTF-16, or the file is cut short"))}, nil
	}
	return &reader{in: in, name: name, step: strict(e, fmt.Errorf("the text is not %s: check Encoding", name))}, nil
}

// Values returns a function that decodes one value of up to 64 KiB, and reports whether it is text in the named encoding.
func Values(name string) (func([]byte) (string, bool), error) {
	e, err := lookup(name)
	if err != nil || e == nil || e == unicode.UTF8 {
		return func(b []byte) (string, bool) { return string(b), utf8.Valid(b) }, err
	}
	decode := strict(e, errUnknown)
	return func(b []byte) (string, bool) {
		text, _, err := decode(b, true)
		return string(text), err == nil
	}, nil
}

// step decodes the start of b. It returns the text up to any fault, and how many bytes it used.
type step func(b []byte, last bool) (text []byte, used int, err error)

// reader is transform.Reader with a larger window, and without a copy for text that needs no change.
type reader struct {
	in   *bufio.Reader
	step step
	text []byte
	err  error
	// name is that of an encoding other than UTF-8 which was known from the start, and unnamed is set if none was.
	name    string
	unnamed *unnamed
}

// EncodingOf names the encoding of what a reader from Decode has read so far.
func EncodingOf(decoded io.Reader) string {
	r := decoded.(*reader)
	if r.unnamed != nil && r.unnamed.western != nil {
		return "windows-1252"
	}
	return cmp.Or(r.name, "utf-8")
}

func (r *reader) Read(p []byte) (int, error) {
	for len(r.text) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		b, err := r.in.Peek(window)
		var used int
		if r.text, used, r.err = r.step(b, errors.Is(err, io.EOF)); r.err == nil || err != nil && !errors.Is(err, io.EOF) {
			r.err = err
		}
		_, _ = r.in.Discard(used) // it is in the buffer
	}
	n := copy(p, r.text)
	r.text = r.text[n:]
	return n, nil
}

// strict fails where the library puts U+FFFD for what the encoding lacks. One that the file really holds encodes back to the same bytes.
func strict(e encoding.Encoding, lacking error) step {
	decoder, text := e.NewDecoder(), make([]byte, utf8.UTFMax*window)
	return func(b []byte, last bool) ([]byte, int, error) {
		n, used, err := decoder.Transform(text, b, last)
		if before, _, found := bytes.Cut(text[:n], []byte("\ufffd")); found {
			if back, err := e.NewEncoder().Bytes(text[:n]); err != nil || !bytes.Equal(back, b[:used]) {
				return before, 0, lacking
			}
		}
		if errors.Is(err, transform.ErrShortSrc) && !last {
			err = nil
		}
		return text[:n], used, err
	}
}

// unnamed chooses between UTF-8 and Windows-1252 where the text first leaves ASCII, and holds the rest to it.
type unnamed struct {
	// notUTF8 is set once the text is taken for UTF-8, and western once it is taken for Windows-1252.
	notUTF8 error
	western step
}

func (u *unnamed) step(b []byte, last bool) ([]byte, int, error) {
	for i := len(b) - 1; !last && i >= max(0, len(b)-utf8.UTFMax); i-- {
		if utf8.RuneStart(b[i]) && !utf8.FullRune(b[i:]) {
			b = b[:i]
			break
		}
	}
	valid := utf8.Valid(b)
	if valid && u.western == nil {
		if u.notUTF8 == nil && !isASCII(b) {
			u.notUTF8 = errMixed
		}
		return b, len(b), nil
	}
	// Of the bytes beyond ASCII, Western text has few in runs of four, and few that form UTF-8 by chance.
	var high, inRuns int
	for run := range bytes.FieldsFuncSeq(b, func(r rune) bool { return r < utf8.RuneSelf }) {
		if high += len(run); len(run) >= 4 {
			inRuns += len(run)
		}
	}
	wellFormed := bytes.ToValidUTF8(b, nil)
	good, bad := utf8.RuneCount(wellFormed)-(len(b)-high), len(b)-len(wellFormed)
	ascii := b[:max(0, bytes.IndexFunc(b, func(r rune) bool { return r >= utf8.RuneSelf }))]
	switch {
	case valid && good > 1:
		return ascii, 0, errMixed
	case u.notUTF8 != nil || !valid && inRuns*2 <= high && good > 0 && good*4 >= bad:
		text, _, _ := transform.Bytes(encoding.UTF8Validator, b)
		return text, 0, cmp.Or(u.notUTF8, errMixed)
	case u.western == nil && inRuns*2 > high:
		return ascii, 0, errUnknown
	case u.western == nil:
		u.western = strict(charmap.Windows1252, errUnknown)
	}
	return u.western(b, last)
}

func isASCII(b []byte) bool {
	var all uint64
	for ; len(b) >= 8; b = b[8:] {
		all |= binary.LittleEndian.Uint64(b)
	}
	for _, c := range b {
		all |= uint64(c)
	}
	return all&0x8080808080808080 == 0
}
