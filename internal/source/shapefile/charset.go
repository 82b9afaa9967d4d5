package shapefile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/atlas/atlas/internal/source/text"
	"github.com/atlas/atlas/internal/source/value"
)

// charset decodes the texts of a dBase file.
type charset struct {
	name string
	// stated is set if the option or the .cpg names it. Otherwise a text that contradicts it puts the whole file in doubt.
	stated bool
	values func([]byte) (string, bool)
}

// drivers lists dBase's language drivers by their code page. 0x57 is left out: it means that of whichever machine wrote the file.
var drivers = map[string][]byte{
	"437": {0x01, 0x0b, 0x0d, 0x0f, 0x11, 0x15, 0x18, 0x19, 0x1b},
	"850": {0x02, 0x0a, 0x0e, 0x10, 0x12, 0x14, 0x16, 0x1a, 0x1d, 0x25, 0x37},
	"852": {0x1f, 0x22, 0x23, 0x40, 0x64, 0x87},
	"860": {0x24}, "863": {0x1c, 0x6c}, "865": {0x08, 0x17, 0x66}, "866": {0x26, 0x65}, "874": {0x50, 0x7c},
	"932": {0x13, 0x7b}, "936": {0x4d, 0x7a}, "949": {0x4e, 0x79}, "950": {0x4f, 0x78},
	"1250": {0xc8}, "1251": {0xc9}, "1252": {0x03, 0x58, 0x59}, "1253": {0xcb}, "1254": {0xca}, "1255": {0x7d}, "1256": {0x7e}, "1257": {0xcc},
}

func pageOf(driver byte) string {
	for page, ids := range drivers {
		if slices.Contains(ids, driver) {
			return page
		}
	}
	return ""
}

var (
	wide     = map[string]string{"65001": "utf-8", "932": "shift_jis", "936": "gbk", "949": "euc-kr", "950": "big5"}
	codePage = regexp.MustCompile(`^(?:ansi|oem|cp|windows|iso)?[ _-]*(8859)?[ _-]*(\d+)$`)
)

// encodingOf turns ESRI's spellings, such as "ANSI 1251" and "88591", into an encoding's name.
func encodingOf(page string) string {
	switch m := codePage.FindStringSubmatch(strings.ToLower(page)); {
	case m == nil:
		return strings.ToLower(page)
	case m[1] != "":
		return "iso-8859-" + m[2]
	case len(m[2]) == 4 || m[2] == "874":
		return "windows-" + m[2]
	default:
		return cmp.Or(wide[m[2]], "ibm"+m[2])
	}
}

func chooseCharset(option, cpg string, driver byte) (c charset, err error) {
	c = charset{name: cmp.Or(option, encodingOf(cpg), encodingOf(pageOf(driver)), "utf-8"), stated: option+cpg != ""}
	if c.values, err = text.Values(c.name); err != nil {
		return c, fmt.Errorf("its .cpg file names the encoding %s, which Atlas does not know: set Encoding", value.Quote(cpg))
	}
	return c, nil
}

func (c charset) decode(b []byte) (string, error) {
	decoded, ok := c.values(b)
	oneByte := strings.HasPrefix(c.name, "windows-") || strings.HasPrefix(c.name, "ibm")
	switch {
	case !ok && c.stated:
		return "", fmt.Errorf("the text is not %s, or is cut within a character: check Encoding and the .cpg file", c.name)
	case !ok:
		return "", errors.New(`no .cpg file says how the text is encoded, and it is ambiguous: set Encoding, for example to "windows-1252"`)
	case !c.stated && oneByte && utf8.Valid(b) && utf8.RuneCount(b) < len(b):
		return "", fmt.Errorf("the header says %s, but the text looks like UTF-8: set Encoding", c.name)
	}
	return decoded, nil
}

// fieldName drops the start of a character at the end of a name, which GDAL leaves when it cuts one to ten bytes.
func (c charset) fieldName(b []byte) (string, error) {
	const longest = 10
	name, err := c.decode(b)
	for end := len(b) - 1; err != nil && c.stated && len(b) >= longest && end > len(b)-utf8.UTFMax && b[end] >= utf8.RuneSelf; end-- {
		name, err = c.decode(b[:end])
	}
	return name, err
}
