package value

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/atlas/atlas/internal/source"
)

// maxItems bounds the values inside one record, each of which takes more memory than its text.
const maxItems = 8 << 20

// ErrTooLarge means that a value is past the limit on the size of a record.
var ErrTooLarge = fmt.Errorf("a record is larger than the limit of %d MiB or %d million values", source.MaxRecordBytes>>20, maxItems>>20)

// Decoder reads JSON from UTF-8 text, a value or a step at a time. Unlike encoding/json it counts
// lines, bounds what it holds, and takes the NaN and Infinity that Python writes.
type Decoder struct {
	r            *bufio.Reader
	line         int64
	bytes, items int
	token        []byte
}

// NewDecoder returns a decoder at the start of r.
func NewDecoder(r io.Reader) *Decoder { return &Decoder{r: bufio.NewReaderSize(r, 64<<10), line: 1} }

// ParseJSON reads a text that is one JSON value.
func ParseJSON(text string) (Value, error) {
	d := Decoder{r: bufio.NewReaderSize(strings.NewReader(text), 256)}
	v, err := d.Value()
	if err != nil {
		return Value{}, err
	}
	if c, err := d.Peek(); err == nil {
		return Value{}, unexpected(c, "the end")
	}
	return v, nil
}

// Line is the line that the decoder has reached.
func (d *Decoder) Line() int64 { return d.line }

// Peek returns the next character that is not space, or io.EOF.
func (d *Decoder) Peek() (byte, error) {
	var last byte
	for {
		c, err := d.r.ReadByte()
		if err != nil {
			return 0, err
		}
		switch c {
		case '\r', '\n':
			if c == '\r' || last != '\r' {
				d.line++
			}
		case ' ', '\t', 0x1e: // the last starts each text of a JSON sequence
		default:
			return c, d.r.UnreadByte()
		}
		last = c
	}
}

var errCutShort = errors.New("the JSON ends in the middle of a value, so the file is cut short")

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return errCutShort
	}
	return err
}

func unexpected(c byte, want string) error {
	return fmt.Errorf("this is not valid JSON: found %s where %s belongs", Quote(string([]byte{c})), want)
}

// Take reads the next character that is not space, which must be one of those given.
func (d *Decoder) Take(of string) (byte, error) {
	c, err := d.Peek()
	if err != nil {
		return 0, cutShort(err)
	}
	if strings.IndexByte(of, c) < 0 {
		return 0, unexpected(c, strings.Join(strings.Split(of, ""), " or "))
	}
	return d.r.ReadByte()
}

// More reports whether the array or object that ends with end has another item, and steps to it.
func (d *Decoder) More(end byte, first bool) (bool, error) {
	c, err := d.Peek()
	switch {
	case err != nil:
		return false, cutShort(err)
	case c != end && first:
		return true, nil
	case c != end && c != ',':
		return false, unexpected(c, "a comma or "+string(end))
	}
	_, err = d.r.ReadByte()
	return c == ',', err
}

// Key reads a member's name and its colon.
func (d *Decoder) Key() (string, error) {
	if _, err := d.Take(`"`); err != nil {
		return "", err
	}
	key, err := d.text()
	if err == nil {
		_, err = d.Take(":")
	}
	return key.Text, err
}

// Value reads a whole value, within the limits on a record.
func (d *Decoder) Value() (Value, error) {
	d.bytes, d.items = 0, 0
	return d.value(0, true)
}

// Skip reads past a value of any size.
func (d *Decoder) Skip() error {
	_, err := d.value(0, false)
	return err
}

func (d *Decoder) value(depth int, keep bool) (Value, error) {
	c, err := d.Peek()
	if err != nil {
		return Value{}, cutShort(err)
	}
	if !keep {
		d.bytes, d.items = 0, 0
	}
	if d.items++; d.items > maxItems {
		return Value{}, ErrTooLarge
	}
	if c != '"' && c != '[' && c != '{' {
		return d.word(c)
	}
	if _, err := d.r.ReadByte(); err != nil {
		return Value{}, err
	}
	if c == '"' {
		return d.text()
	}
	if depth >= source.MaxDepth {
		return Value{}, fmt.Errorf("values nest deeper than the limit of %d levels", source.MaxDepth)
	}
	v, end := Value{Kind: List, Parts: &Parts{}}, byte(']')
	if c == '{' {
		v.Kind, end = Object, '}'
	}
	for first := true; ; first = false {
		if more, err := d.More(end, first); err != nil || !more {
			return v, err
		}
		if v.Kind == Object {
			key, err := d.Key()
			if err != nil {
				return v, err
			}
			if keep {
				v.Keys = append(v.Keys, key)
			}
		}
		item, err := d.value(depth+1, keep)
		if err != nil {
			return v, err
		}
		if keep {
			v.Items = append(v.Items, item)
		}
	}
}

// word reads a number or a literal.
func (d *Decoder) word(first byte) (Value, error) {
	d.token = d.token[:0]
	for {
		c, err := d.r.ReadByte()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return Value{}, err
		}
		if !isDigit(c) && c != '-' && c != '+' && c != '.' && (c|0x20 < 'a' || c|0x20 > 'z') {
			if err := d.r.UnreadByte(); err != nil {
				return Value{}, err
			}
			break
		}
		if d.bytes++; d.bytes > source.MaxRecordBytes {
			return Value{}, ErrTooLarge
		}
		d.token = append(d.token, c)
	}
	switch text := string(d.token); text {
	case "":
		return Value{}, unexpected(first, "a value")
	case "null":
		return Value{}, nil
	case "true", "false":
		return Value{Kind: Bool, Text: text}, nil
	case "NaN", "Infinity", "-Infinity":
		return Value{Kind: Number, Text: text}, nil
	default:
		var n number
		if !n.scan(text) || n.whole == "" || n.point && n.fraction == "" || first == '+' || len(n.whole) > 1 && n.whole[0] == '0' {
			return Value{}, fmt.Errorf("this is not valid JSON: found %s where a value belongs", Quote(text))
		}
		return Value{Kind: Number, Text: text}, nil
	}
}

// text reads a string whose opening quote has been read.
func (d *Decoder) text() (Value, error) {
	d.token = append(d.token[:0], '"')
	for closed := false; !closed; {
		part, err := d.r.ReadSlice('"')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return Value{}, cutShort(err)
		}
		if d.bytes += len(part); d.bytes > source.MaxRecordBytes {
			return Value{}, ErrTooLarge
		}
		d.token = append(d.token, part...)
		closed = err == nil
		for i := len(d.token) - 2; err == nil && d.token[i] == '\\'; i-- {
			closed = !closed
		}
	}
	for _, c := range d.token {
		if c == '\\' || c < ' ' {
			return unescape(d.token)
		}
	}
	return Value{Kind: String, Text: string(d.token[1 : len(d.token)-1])}, nil
}

func unescape(quoted []byte) (Value, error) {
	var text string
	if err := json.Unmarshal(quoted, &text); err != nil {
		return Value{}, fmt.Errorf("this is not valid JSON: %w", err)
	}
	if found := strings.Count(text, string(utf8.RuneError)); found > 0 {
		spelled := strings.ToLower(string(quoted))
		if found > strings.Count(spelled, `\ufffd`)+strings.Count(spelled, string(utf8.RuneError)) {
			return Value{Kind: Broken, Text: Quote(text) + " has half of a surrogate pair, which is no character"}, nil
		}
	}
	return Value{Kind: String, Text: text}, nil
}
