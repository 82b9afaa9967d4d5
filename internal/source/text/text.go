// Package text decodes text files to UTF-8, working out their encoding where it can.
package text

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/transform"
)

// Check says whether Decode knows the name of an encoding.
func Check(name string) error {
	_, _, err := lookup(name)
	return err
}

// MayBeUTF8 reports whether Decode, with that name for the encoding, leaves UTF-8 as it is.
func MayBeUTF8(name string) bool {
	_, canonical, err := lookup(name)
	return err == nil && (canonical == "" || canonical == "utf-8")
}

func lookup(name string) (encoding.Encoding, string, error) {
	if name == "" {
		return nil, "", nil
	}
	if e, err := htmlindex.Get(name); err == nil {
		canonical, err := htmlindex.Name(e)
		return e, canonical, err
	}
	if e, err := ianaindex.IANA.Encoding(name); err == nil && e != nil {
		return e, name, nil
	}
	return nil, "", fmt.Errorf(`the Encoding %q is unknown; use a name such as "utf-8", "windows-1251" or "shift_jis"`, name)
}

// Decode returns r as UTF-8 without a byte order mark. A mark overrides the named encoding. With
// neither, the text is UTF-16, UTF-8 or Windows-1252, whichever it evidently is. No byte is ever
// replaced: the reader fails at the first that the encoding lacks.
func Decode(r io.Reader, name string) (io.Reader, error) {
	named, canonical, err := lookup(name)
	if err != nil {
		return nil, err
	}
	in := bufio.NewReaderSize(r, window)
	head, err := in.Peek(512)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	for mark, marked := range map[string]string{"\xef\xbb\xbf": "utf-8", "\xff\xfe": "utf-16le", "\xfe\xff": "utf-16be"} {
		if bytes.HasPrefix(head, []byte(mark)) {
			if _, err := in.Discard(len(mark)); err != nil {
				return nil, err
			}
			canonical = marked
			break
		}
	}
	if canonical == "" {
		canonical = unmarkedUTF16(head)
	}
	switch canonical {
	case "", "utf-8":
		return &decoder{in: in, step: (&guess{utf8: canonical != "", certain: canonical != ""}).step}, nil
	case "utf-16le":
		return &decoder{in: in, step: fromUTF16(binary.LittleEndian)}, nil
	case "utf-16be":
		return &decoder{in: in, step: fromUTF16(binary.BigEndian)}, nil
	}
	decoded := bufio.NewReaderSize(transform.NewReader(in, named.NewDecoder()), window)
	return &decoder{in: decoded, step: func(b []byte, last bool) ([]byte, int, error) {
		b = wholeRunes(b, last)
		if i := bytes.Index(b, []byte("\ufffd")); i >= 0 {
			return b[:i], i, fmt.Errorf("the text is not %s: check Encoding", name)
		}
		return b, len(b), nil
	}}, nil
}

// unmarkedUTF16 recognises UTF-16 by the zero bytes in every other place.
func unmarkedUTF16(head []byte) string {
	var zeros [2]int
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	switch {
	case zeros[1] > len(head)/8 && zeros[0] <= zeros[1]/8:
		return "utf-16le"
	case zeros[0] > len(head)/8 && zeros[1] <= zeros[0]/8:
		return "utf-16be"
	}
	return ""
}

const window = 64 << 10

// step decodes the start of b. It returns the text up to any fault, and how many bytes it used.
type step func(b []byte, last bool) (text []byte, used int, err error)

type decoder struct {
	in   *bufio.Reader
	step step
	text []byte
	err  error
}

func (d *decoder) Read(p []byte) (int, error) {
	for len(d.text) == 0 {
		if d.err != nil {
			return 0, d.err
		}
		b, err := d.in.Peek(window)
		var used int
		if d.text, used, d.err = d.step(b, errors.Is(err, io.EOF)); d.err == nil || err != nil && !errors.Is(err, io.EOF) {
			d.err = err
		}
		if _, err := d.in.Discard(used); err != nil {
			return 0, err
		}
	}
	n := copy(p, d.text)
	d.text = d.text[n:]
	return n, nil
}

// wholeRunes leaves out a character that the end of b cuts in two, unless the file ends there.
func wholeRunes(b []byte, last bool) []byte {
	for i := len(b) - 1; !last && i >= max(0, len(b)-utf8.UTFMax); i-- {
		if utf8.RuneStart(b[i]) && !utf8.FullRune(b[i:]) {
			return b[:i]
		}
	}
	return b
}

// guess chooses between UTF-8 and Windows-1252 where the text first leaves ASCII, and holds the rest to it.
type guess struct{ utf8, western, certain bool }

func (g *guess) step(b []byte, last bool) ([]byte, int, error) {
	b = wholeRunes(b, last)
	valid := utf8.Valid(b)
	if valid && (g.utf8 || isASCII(b)) {
		return b, len(b), nil
	}
	c := census(b)
	switch {
	case valid && (!g.western || c.good < 2):
		if g.utf8 = !g.western; g.utf8 {
			return b, len(b), nil
		}
	case g.certain:
		return b[:c.firstBad], 0, errors.New("the text is not UTF-8, which its byte order mark or Encoding says it is")
	case valid:
		return b[:c.firstHigh], 0, errMixed
	case g.utf8 || c.inRuns*2 <= c.high && c.good > 0 && c.good*4 >= c.bad:
		return b[:c.firstBad], 0, errMixed
	}
	text, err := charmap.Windows1252.NewDecoder().Bytes(b)
	if err != nil || !g.western && c.inRuns*2 > c.high || bytes.Contains(text, []byte("\ufffd")) {
		return b[:c.firstHigh], 0, errors.New(`the text is neither UTF-8 nor evidently Windows-1252: set Encoding, for example to "windows-1251" or "shift_jis"`)
	}
	g.western = true
	return text, len(b), nil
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

var errMixed = errors.New("the text is partly UTF-8 and partly not: have it saved in one encoding, or set Encoding")

// counts describes the bytes beyond ASCII.
type counts struct {
	// good counts UTF-8 sequences, and bad the bytes outside one.
	good, bad int
	// inRuns counts the high bytes in runs of four or more, which Western text seldom has.
	high, inRuns        int
	firstHigh, firstBad int
}

func census(b []byte) counts {
	var c counts
	for i, run := 0, 0; i < len(b); {
		r, size := utf8.DecodeRune(b[i:])
		if b[i] < utf8.RuneSelf {
			i, run = i+1, 0
			continue
		}
		if c.high == 0 {
			c.firstHigh = i
		}
		if r != utf8.RuneError || size > 1 {
			c.good++
		} else if c.bad++; c.bad == 1 {
			c.firstBad = i
		}
		if run >= 4 {
			c.inRuns += size
		} else if run+size >= 4 {
			c.inRuns += run + size
		}
		i, run, c.high = i+size, run+size, c.high+size
	}
	return c
}

func fromUTF16(order binary.ByteOrder) step {
	var text []byte
	return func(b []byte, last bool) ([]byte, int, error) {
		text = text[:0]
		i := 0
		for ; i+2 <= len(b); i += 2 {
			r := rune(order.Uint16(b[i:]))
			if utf16.IsSurrogate(r) {
				if i+4 > len(b) {
					break
				}
				i += 2
				if r = utf16.DecodeRune(r, rune(order.Uint16(b[i:]))); r == utf8.RuneError {
					return text, i, errors.New("the text is not valid UTF-16")
				}
			}
			text = utf8.AppendRune(text, r)
		}
		if last && i < len(b) {
			return text, i, errors.New("the UTF-16 text ends in the middle of a character, so the file is cut short")
		}
		return text, i, nil
	}
}
