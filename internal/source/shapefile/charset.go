package shapefile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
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

// drivers gives the code pages of dBase's language drivers. 0x57 is left out: it means that of whichever machine wrote the file.
var drivers = map[byte]string{
	0x01: "437", 0x02: "850", 0x03: "1252", 0x13: "932", 0x26: "866", 0x4d: "936", 0x4e: "949", 0x4f: "950", 0x50: "874",
	0x58: "1252", 0x59: "1252", 0x64: "852", 0x65: "866", 0x78: "950", 0x79: "949", 0x7a: "936", 0x7b: "932", 0x7c: "874",
	0x7d: "1255", 0x7e: "1256", 0xc8: "1250", 0xc9: "1251", 0xca: "1254", 0xcb: "1253", 0xcc: "1257",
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
	c = charset{name: cmp.Or(option, encodingOf(cpg), encodingOf(drivers[driver]), "utf-8"), stated: option+cpg != ""}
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
