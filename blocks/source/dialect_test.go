package source_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/records"
	delivery "github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

func pick[T any](r *rand.Rand, items ...T) T { return items[r.IntN(len(items))] }

// dialect writes a table as its options describe.
type dialect struct {
	source.CSV
	quoteAll bool
}

func (d dialect) spell(text string) string {
	special := strings.ContainsAny(text, d.Delimiter+"\n"+d.Quote[:1])
	switch {
	case d.Escape != "" && d.Quote == "none":
		return strings.NewReplacer(`\`, `\\`, d.Delimiter, `\`+d.Delimiter, "\n", `\n`).Replace(text)
	case d.Quote == "none":
		return text
	case d.Escape != "":
		text = strings.NewReplacer(`\`, `\\`, d.Quote, `\`+d.Quote).Replace(text)
	case special || d.quoteAll:
		text = strings.ReplaceAll(text, d.Quote, d.Quote+d.Quote)
	}
	if special || d.quoteAll {
		return d.Quote + text + d.Quote
	}
	return text
}

// randomTable returns a dialect, a file in it, and the rows. With traceable set, it leaves out what no reader could
// notice undeclared: a dialect's marks in a file that is also well formed without them.
func randomTable(r *rand.Rand, traceable bool) (d dialect, content string, rows [][]string) {
	d = dialect{source.CSV{Path: "*", Delimiter: pick(r, ",", ";", "\t", "|"), Quote: pick(r, `"`, `"`, "none", "'"), Escape: pick(r, "", `\`)}, r.IntN(4) == 0}
	texts := []string{"Aby", "the old mill", "Zoë", `"Rolling Hills`, `record 12"`, `the "Old" mill`, "a, b", "a; b", "a\tb", "a|b", "two\nlines", "x, y\nz, w"}
	if !traceable {
		texts = append(texts, `"quoted"`, `C:\new`, `\N`, `ends\`, "it's", "'tis")
	} else if d.Quote == "'" {
		d.Quote = `"`
	}
	header := []string{"id", "low", "high", "name", "note"}[:3+r.IntN(3)]
	lines := [][]string{header}
	if r.IntN(3) == 0 {
		lines = [][]string{{"Harbour fees"}, nil, header}
	}
	d.HeaderRow = len(lines)
	if r.IntN(3) == 0 {
		lines = append(lines, []string{"code", "kg", "m", "text", "text"}[:len(header)])
		d.FirstRow = len(lines) + 1
	}
	for id := range 2 + r.IntN(8) {
		row := []string{fmt.Sprint(id + 1), fmt.Sprint(r.IntN(99)), fmt.Sprint(r.IntN(99))}
		for len(row) < len(header) {
			text := pick(r, texts...)
			plain := d.Quote == "none" && d.Escape == ""
			unnoticed := traceable && d.Escape != "" && (d.Quote == "none" && strings.Contains(text, "\n") || strings.HasSuffix(text, `"`))
			// Two stray quotes in one line, or one before a cell's end, enclose what lies between them.
			stray := traceable && d.Quote == "none" && len(row) == 4 && strings.HasPrefix(row[3], `"`)
			if unfit := plain && strings.ContainsAny(text, d.Delimiter+"\n") || unnoticed || stray && strings.Contains(text, `"`); !unfit {
				row = append(row, text)
			}
		}
		rows, lines = append(rows, row), append(lines, row)
	}
	for d.Footer = 0; r.IntN(3) == 0; d.Footer++ {
		lines = append(lines, nil, append([]string{"Provisional figures"}, make([]string, pick(r, 0, len(header)-1))...))
	}
	end := pick(r, "\n", "\r\n")
	for _, line := range lines {
		for i, text := range line {
			content += strings.Repeat(d.Delimiter, min(i, 1)) + d.spell(text)
		}
		content += end
	}
	return d, pick(r, "", "\ufeff") + content, rows
}

func exactRows(t *testing.T, staged delivery.Staged) (rows [][]string) {
	t.Helper()
	require.NoError(t, records.Read(t.Context(), staged.Files, staged.Schema, func(rec arrow.Record) error {
		for i := range int(rec.NumRows()) {
			var row []string
			for _, column := range rec.Columns() {
				if _, isText := column.(*array.String); len(row) < 3 && isText {
					row = append(row, "a number as text")
				} else {
					row = append(row, strings.Clone(column.ValueStr(i)))
				}
			}
			rows = append(rows, row)
		}
		return nil
	}))
	return rows
}

func TestRandomDialectsLoadExactlyOrAreRefused(t *testing.T) {
	env := tree{}.env(t)
	var loaded, refused int
	for seed := range testenv.Number(t, "ATLAS_DIALECTS", 200) {
		r := rand.New(rand.NewPCG(seed, 19))
		traceable := seed%2 == 0
		d, content, rows := randomTable(r, traceable)
		one(content).write(t, env.Root)
		staged, err := stageIn(t, env, d.CSV, inferred)
		require.NoError(t, err, "seed %d: %+v\n%s", seed, d, content)
		require.Equal(t, rows, exactRows(t, staged), "seed %d: %+v\n%s", seed, d, content)
		if !traceable {
			continue
		}
		if staged, err = stageIn(t, env, anyCSV, inferred); fault.Of(err) == fault.Rejected {
			refused++
			continue
		}
		require.NoError(t, err)
		require.Equal(t, rows, exactRows(t, staged), "seed %d, undeclared: %+v\n%s", seed, d, content)
		loaded++
	}
	require.Greater(t, min(loaded, refused), (loaded+refused)/10)
}
