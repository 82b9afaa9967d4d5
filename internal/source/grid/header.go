package grid

import (
	"slices"
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/source/stage"
	"github.com/atlas/atlas/internal/source/value"
)

// SampleRows is how many rows from the top are looked at to find the header.
const SampleRows = 100

// Line is a row of the grid that is not blank.
type Line struct {
	Number int64
	Cells  []value.Value
	// AfterBlank is set when a blank row comes before this one.
	AfterBlank bool
	// Unended is set for a last line without a line end.
	Unended bool
	// Flaw says why the line cannot be a row, or is "".
	Flaw string
}

// Filled counts the cells that have a value.
func (l *Line) Filled() int {
	n := 0
	for i := range l.Cells {
		if l.Cells[i].Kind != value.Null {
			n++
		}
	}
	return n
}

func (l *Line) cell(i int) value.Value {
	if i < len(l.Cells) {
		return l.Cells[i]
	}
	return value.Value{}
}

func (l *Line) first() int {
	return slices.IndexFunc(l.Cells, func(v value.Value) bool { return v.Kind != value.Null })
}

func (l *Line) isComment() bool {
	text := l.cell(0).Text
	return strings.HasPrefix(text, "#") || strings.HasPrefix(text, "//")
}

// Guess says which line of a sample is the header.
type Guess struct {
	// Index is the header's position in the sample.
	Index int
	// Known counts the requested columns that it names.
	Known int
	// Doubt is set when the lines above it could as well be a table of one column.
	Doubt bool
}

// FindHeader picks the header of a sample that is not empty: the line that names the requested
// columns or, failing that, the first line that is not a title.
func FindHeader(sample []Line, o Options) Guess {
	if o.HeaderRow > 0 || len(o.Header) > 0 {
		i := max(0, slices.IndexFunc(sample, func(l Line) bool { return l.Number >= int64(o.HeaderRow) }))
		return Guess{Index: i, Known: knownIn(sample[i], o.Known)}
	}
	g := byShape(sample)
	g.Known = knownIn(sample[g.Index], o.Known)
	for i, line := range sample {
		if n := knownIn(line, o.Known); n > g.Known && (n >= 2 || i < g.Index || onlyTitles(sample[:i+1])) {
			g = Guess{Index: i, Known: n}
		}
	}
	g.Doubt = g.Doubt && g.Known == 0
	return g
}

func knownIn(l Line, known stage.Known) int {
	seen := map[string]bool{}
	for _, v := range l.Cells {
		if v.Kind != value.Null && known.Has(v.Text) {
			seen[v.Text] = true
		}
	}
	return len(seen)
}

func byShape(sample []Line) Guess {
	header := 0
	for header < len(sample)-1 && !heads(sample[header:]) {
		header++
	}
	for i := range header {
		if !isTitle(sample[i : header+1]) {
			return Guess{Index: i}
		}
	}
	if header == 0 {
		return Guess{}
	}
	apart := slices.ContainsFunc(sample[:header], func(l Line) bool { return len(l.Cells) > 1 || l.isComment() }) || sample[header].AfterBlank
	below := sample[header+1:]
	typed := len(below) > 0 && slices.ContainsFunc(below[0].Cells, isData)
	return Guess{Index: header, Doubt: !apart && !typed}
}

// heads reports whether the first line has a name over the values of most lines below it.
// The first column needs none, since pandas and R write row numbers there.
func heads(lines []Line) bool {
	top, below := &lines[0], lines[1:]
	if top.isComment() && (below[0].isComment() || below[0].AfterBlank || strings.HasPrefix(top.cell(0).Text, "# ") && top.Filled() < below[0].Filled()) {
		return false
	}
	uncovered := 0
	for _, l := range below {
		for i, v := range l.Cells {
			if i > 0 && v.Kind != value.Null && top.cell(i).Kind == value.Null {
				uncovered++
				break
			}
		}
	}
	return uncovered*2 < len(below)
}

// isTitle reports whether the first line can be a title or a note above the last, which is the header.
func isTitle(lines []Line) bool {
	top, header := &lines[0], &lines[len(lines)-1]
	apart := slices.ContainsFunc(lines[1:], func(l Line) bool { return l.AfterBlank })
	return top.isComment() || top.Filled()*2 <= header.Filled() || apart && top.Filled() < header.Filled()
}

func onlyTitles(lines []Line) bool {
	for i := range len(lines) - 1 {
		if !isTitle(lines[i:]) {
			return false
		}
	}
	return true
}

// mayBeHeader reports whether the line above the supposed header, which was taken for a title, may be the header itself:
// it is several words, and nothing tells the line below it from the rows.
func mayBeHeader(above Line, table []Line) bool {
	if above.Filled() < 2 || above.isComment() || table[0].AfterBlank || strings.HasSuffix(above.Cells[above.first()].Text, ":") || slices.ContainsFunc(above.Cells, isData) {
		return false
	}
	var below Typed
	for _, l := range table[1:] {
		below.Observe(l.Cells)
	}
	for i, v := range table[0].Cells {
		if below.Misfit(i, v) {
			return false
		}
	}
	return true
}

// isData reports a number, date or boolean. A year is as likely the name of a column.
func isData(v value.Value) bool {
	year, err := strconv.Atoi(v.Text)
	return value.ClassOf(v) > value.Word && (err != nil || year < 1800 || year > 2200)
}

// looksLikeData reports whether a supposed header has numbers or dates just where the next line has.
func looksLikeData(lines []Line) bool {
	top := &lines[0]
	if !slices.ContainsFunc(top.Cells, isData) {
		return false
	}
	if len(lines) == 1 {
		return true
	}
	for i, v := range top.Cells {
		a, b := value.ClassOf(v), value.ClassOf(lines[1].cell(i))
		if a != b && a != value.Blank && b != value.Blank {
			return false
		}
	}
	return true
}

// looksLikeHeader reports whether the first row of data is words just where all the others have
// numbers or dates, as a row of units or the second row of a header is.
func looksLikeHeader(lines []Line) bool {
	if len(lines) < 3 {
		return false
	}
	words, others := map[string]bool{}, 0
	for i, v := range lines[0].Cells {
		class := value.ClassOf(v)
		typed := slices.ContainsFunc(lines[1:], func(l Line) bool { return isData(l.cell(i)) }) &&
			!slices.ContainsFunc(lines[1:], func(l Line) bool { return value.ClassOf(l.cell(i)) == value.Word })
		switch {
		case class > value.Word:
			return false
		case class == value.Word && typed:
			words[v.Text] = true
		case class == value.Word:
			others++
		}
	}
	return len(words) >= 2 || len(words) == 1 && others == 0 && lines[0].Filled() < lines[1].Filled()
}
