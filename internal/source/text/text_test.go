package text_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/source/text"
)

func TestDecode(t *testing.T) {
	long := strings.Repeat("a", 64<<10-1)
	// With a fault, want is the text before it.
	for name, c := range map[string]struct{ encoding, stored, want, fault string }{
		"empty":                        {},
		"UTF-8":                        {"", "é\ufffd", "é\ufffd", ""},
		"UTF-8 across a window":        {"", long + "é", long + "é", ""},
		"a mark overrides the name":    {"windows-1251", "\xef\xbb\xbfé", "é", ""},
		"only the first mark goes":     {"", "\ufeff\ufeffa", "\ufeffa", ""},
		"UTF-16 with U+FFFD":           {"", "\xff\xfea\x00\xfd\xff", "a\ufffd", ""},
		"UTF-16 with a pair":           {"", "\xfe\xff\xd8\x3d\xde\x00", "😀", ""},
		"unmarked UTF-16 LE":           {"", "a\x00\xe9\x00", "aé", ""},
		"unmarked UTF-16 BE":           {"", "\x00a\x00\xe9", "aé", ""},
		"named UTF-16":                 {"utf-16be", "\x67\x71\xff\xfd", "東\ufffd", ""},
		"unnamed Windows-1252":         {"", "caf\xe9 \x80", "café €", ""},
		"Windows-1252 that shows late": {"", long + "a\xe9", long + "aé", ""},
		"Shift JIS across a window":    {"shift_jis", long + "\x93\x8c", long + "東", ""},
		"a name that only IANA has":    {"IBM437", "\x82", "é", ""},

		"marked, and not UTF-8":     {"", "\xef\xbb\xbfa\xe9", "a", "not UTF-8"},
		"named, and not UTF-8":      {"utf-8", "é\xe9", "é", "not UTF-8"},
		"half a pair":               {"", "\xff\xfea\x00\x3d\xd8b\x00", "a", "not valid UTF-16"},
		"half a character":          {"", "\xff\xfea\x00b", "a", "cut short"},
		"mixed":                     {"", "é \xe9", "é ", "partly UTF-8"},
		"UTF-8, and later not":      {"", "é" + long + "\xe9", "é" + long, "partly UTF-8"},
		"Windows-1252, later UTF-8": {"", "\xe9" + long + "aé é", "é" + long + "a", "partly UTF-8"},
		"another code page":         {"", "a \xcc\xee\xf1\xea\xe2\xe0", "a ", "set Encoding"},
		"not in Windows-1252":       {"", "a\x81", "a", "set Encoding"},
		"not in the named encoding": {"windows-1251", "\xcc\x98", "М", "not windows-1251"},
	} {
		t.Run(name, func(t *testing.T) {
			r, err := text.Decode(strings.NewReader(c.stored), c.encoding)
			require.NoError(t, err)
			got, err := io.ReadAll(r)
			assert.Equal(t, c.want, string(got))
			if c.fault == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, c.fault)
			}
		})
	}
}
