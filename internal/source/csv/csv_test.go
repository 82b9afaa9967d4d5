package csv_test

import (
	standard "encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/source/csv"
	"github.com/atlas/atlas/internal/source/grid"
	"github.com/atlas/atlas/internal/source/stage"
)

// read returns each row's texts, and the line of the last.
func read(f csv.Format, content string) (all [][]string, line int64, err error) {
	rows, err := f.Read("f", io.NopCloser(strings.NewReader(content)))
	if err != nil {
		return nil, 0, err
	}
	defer rows.Close()
	for {
		var row stage.Row
		if err := rows.Next(&row); errors.Is(err, io.EOF) {
			return all, line, nil
		} else if err != nil {
			return nil, 0, err
		}
		var texts []string
		for _, v := range row.Values {
			texts = append(texts, v.Text)
		}
		all, line = append(all, texts), row.Line
	}
}

func FuzzAnyBytesAreReadOrRejected(f *testing.F) {
	for _, seed := range []string{"a,b\n1,2\n", "Title\n\na;b\r\n\"x\"\"\";1,5\r", "sep=|\na|b", "\xff\xfea\x00\n\x00", "a\n\xe9\n", "# x\n,a\nTotal,1"} {
		f.Add(seed, uint8(0))
	}
	f.Fuzz(func(t *testing.T, content string, headerRow uint8) {
		var format csv.Format
		format.HeaderRow = int(headerRow % 4)
		rows, _, err := read(format, content)
		if err != nil {
			require.Equal(t, fault.Rejected, fault.Of(err))
		}
		for _, row := range rows {
			require.True(t, utf8.ValidString(strings.Join(row, ",")))
		}
	})
}

func FuzzWhatIsWrittenIsRead(f *testing.F) {
	f.Add("a \"b\"", " c,\r", uint8(0))
	f.Add("§¶", "x\ny", uint8(3))
	f.Fuzz(func(t *testing.T, a, b string, choice uint8) {
		if !utf8.ValidString(a) || !utf8.ValidString(b) {
			return
		}
		want := [][]string{{a, "x", b}, {b, "y", a}}
		var content strings.Builder
		w := standard.NewWriter(&content)
		w.Comma = []rune(",;\t§")[choice%4]
		require.NoError(t, w.WriteAll(append([][]string{{"p", "q", "r"}}, want...)))
		format := csv.Format{Delimiter: string(w.Comma), Encoding: "utf-8", KeepSpaces: true}
		format.HeaderRow = 1
		got, _, err := read(format, content.String())
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}

// Text is decoded and scanned in pieces, whose ends may fall inside a character, a quote or a CRLF.
func TestRowsAreWholeWhereverAPieceEnds(t *testing.T) {
	const row, count = "\"é\"\"€\r\n\",ü\r\n", 25_000
	for shift := range len(row) {
		content := fmt.Sprintf("a%s,b\r\n", strings.Repeat("x", shift)) + strings.Repeat(row, count)
		western, err := charmap.Windows1252.NewEncoder().String(content)
		require.NoError(t, err)
		wide, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(content)
		require.NoError(t, err)
		for _, content := range []string{content, western, wide} {
			rows, line, err := read(csv.Format{}, content)
			require.NoError(t, err)
			require.Len(t, rows, count)
			require.EqualValues(t, 2*count, line)
			for i, got := range rows {
				if len(got) != 2 || got[0] != "é\"€\n" || got[1] != "ü" {
					t.Fatalf("shift %d, row %d: %q", shift, i, got)
				}
			}
		}
	}
}

func TestTheEncodingMayShowLate(t *testing.T) {
	ascii := "a,b\n" + strings.Repeat("x,y\n", 100_000)
	rows, _, err := read(csv.Format{}, ascii+"caf\xe9,\x80")
	require.NoError(t, err)
	require.Equal(t, []string{"café", "€"}, rows[100_000])
	_, _, err = read(csv.Format{Options: grid.Options{Header: []string{"a", "b"}}}, "é,y\n"+ascii+"caf\xe9,z\n")
	require.ErrorContains(t, err, "line 100003: the text is partly UTF-8")
}
