package stage

import (
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/value"
)

// column is a staged column.
type column struct {
	source.Column
	// added is set for a column that the request lacks. Its type is that of the typed inputs, or is
	// inferred from the profile when all inputs have been seen.
	added   bool
	profile value.Profile
	exact   bool
	// firstIn names the first input that has the column.
	firstIn string
}

// plan decides which columns are staged, and what feeds them in each table.
type plan struct {
	want    source.Request
	columns []*column
	tables  []*table
	drift   []string
	// noted holds the subjects that drift already has a sentence on.
	noted map[string]bool
	// readings holds those of the tables that have been written.
	readings map[string]uint8
}

func newPlan(want source.Request) *plan {
	p := &plan{want: want, noted: map[string]bool{}, readings: map[string]uint8{}}
	for _, c := range want.Columns {
		p.columns = append(p.columns, &column{Column: c})
	}
	return p
}

func (p *plan) schema() schema.Schema {
	s := make(schema.Schema, len(p.columns))
	for i, c := range p.columns {
		s[i] = c.Field
	}
	return s
}

func (p *plan) note(subject, sentence string) {
	if !p.noted[subject] {
		p.noted[subject], p.drift = true, append(p.drift, sentence)
	}
}

// needsSurvey reports whether the staged columns depend on the values under the header.
func (p *plan) needsSurvey(h Header) bool {
	if h.Grows {
		return true
	}
	for i, place := range match(h, p.columns) {
		isNew := place < 0 || p.columns[place].added
		if isNew && h.Columns[i].Type.Kind == "" && p.want.New != source.IgnoreNew {
			return true
		}
	}
	return false
}

// add matches a table's columns to the staged ones, which it adds to as the request allows.
func (p *plan) add(t *table) error {
	if len(t.header.Columns) > source.MaxColumns {
		return TooWide(t.Name)
	}
	feeds := match(t.header, p.columns)
	if err := p.checkNames(t, feeds); err != nil {
		return err
	}
	p.tables = append(p.tables, t)
	t.sources = make([][]int, len(p.columns))
	for i, place := range feeds {
		name := nameOf(t.header, i)
		if place < 0 {
			unnamed := t.header.Columns[i].Name == ""
			switch {
			case unnamed && (!t.surveyed || t.profiles[i].Empty()):
				continue
			case p.want.New == source.IgnoreNew:
				p.note("ignored "+name, fmt.Sprintf("Column %q of %s is new, and is ignored.", name, t.Name))
				continue
			case p.want.New == source.RefuseNew:
				return fault.Rejected.Errorf("%s has the new column %s, and the block refuses new columns: add it to Columns, or change NewColumns", t.Name, value.Quote(name))
			case reserved(name):
				return fault.Rejected.Errorf("%s has a column named %s, and Atlas reserves that name: declare the column under another name, with this one in Formerly", t.Name, value.Quote(name))
			case len(p.columns) >= source.MaxColumns:
				return TooWide(t.Name)
			}
			place = len(p.columns)
			p.columns = append(p.columns, &column{Column: source.Column{Field: schema.Field{Name: name}}, added: true})
			t.sources = append(t.sources, nil)
		}
		t.sources[place] = append(t.sources[place], i)
		if err := p.feed(p.columns[place], t, i); err != nil {
			return err
		}
	}
	return nil
}

// TooWide is the error for an input that is past the limit on columns.
func TooWide(input string) error {
	return fault.Rejected.Errorf("%s has more than the limit of %d columns", input, source.MaxColumns)
}

// feed records that the table's column i feeds c.
func (p *plan) feed(c *column, t *table, i int) error {
	name, given := nameOf(t.header, i), t.header.Columns[i]
	if c.firstIn == "" {
		c.firstIn = t.Name
	}
	if fold(name) != fold(c.Field.Name) {
		p.note("former "+name, fmt.Sprintf("Column %q arrives in %s under its former name %q.", c.Field.Name, t.Name, name))
	}
	given.Name = c.Field.Name
	switch {
	case !c.added && (given.Type.Kind == "" || c.Declared || given.Widens(c.Field, schema.SameFamily)):
	case !c.added && c.Widens && c.Field.Widens(given, schema.SameFamily):
		p.drift = append(p.drift, fmt.Sprintf("Column %q is %s in %s, and is widened from %s.", c.Field.Name, given.TypeName(), t.Name, c.Field.TypeName()))
		c.Field = given
	case !c.added:
		p.note("type "+name, fmt.Sprintf("Column %q is %s in %s, and is converted to %s.", c.Field.Name, given.TypeName(), t.Name, c.Field.TypeName()))
	case t.header.Foreign[name] != "":
		return fault.Rejected.Errorf("%s: column %q has the type %s, which a Delta table cannot hold: declare it VARCHAR to keep it as text, or ignore new columns",
			t.Name, name, t.header.Foreign[name])
	case given.Type.Kind == "":
		c.profile.Merge(t.profiles[i])
		c.exact = c.exact || slices.Contains(t.header.Exact, name)
	case c.Field.Type.Kind == "" || c.Field.Widens(given, schema.SameFamily):
		c.Field = given
	case !given.Widens(c.Field, schema.SameFamily):
		return fault.Rejected.Errorf("column %q is %s in %s but %s in %s: declare its type in Columns",
			name, c.Field.TypeName(), c.firstIn, given.TypeName(), t.Name)
	}
	return nil
}

// finish types the added columns, and looks for vanished ones.
func (p *plan) finish() error {
	for _, t := range p.tables {
		t.sources = append(t.sources, make([][]int, len(p.columns)-len(t.sources))...)
	}
	for place, c := range p.columns {
		if c.added {
			if c.Field.Type.Kind == "" && c.exact {
				c.Field = c.profile.Decimal(c.Field.Name)
			} else if c.Field.Type.Kind == "" {
				c.Field = c.profile.Field(c.Field.Name)
				// As keys, 3.1 and 3.10 are not the same.
				if t := c.Field.Type; schema.HasName(p.want.Key, c.Field.Name) && (t.Kind == schema.Double || t.Scale > 0) {
					c.Field.Type = schema.Of(schema.String)
				}
			}
			if len(p.want.Columns) > 0 && !p.want.First {
				p.drift = append(p.drift, fmt.Sprintf("Column %q of %s is new, and is added as %s.", c.Field.Name, c.firstIn, c.Field.TypeName()))
			}
		}
		if err := p.checkPresence(place, c); err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) checkPresence(place int, c *column) error {
	expected := p.want.Continues && !c.added
	for _, t := range p.tables {
		if len(t.sources[place]) > 0 {
			expected = expected || p.want.Changes
			continue
		}
		vanished := c.firstIn == "" && !p.want.Changes
		if t.header.Sparse {
			if !vanished || p.want.Continues || t.rows == 0 {
				continue
			}
		} else {
			vanished = vanished || c.Declared || expected
		}
		switch {
		case !vanished || c.Optional:
			p.note("absent "+c.Field.Name, fmt.Sprintf("Column %q is not in %s, and is NULL there.", c.Field.Name, t.Name))
		case p.want.Quarantine:
			t.lacks = fmt.Sprintf("the column %q has vanished", c.Field.Name)
			p.note("vanished "+c.Field.Name, fmt.Sprintf("Column %q has vanished from %s, whose rows are set aside.", c.Field.Name, t.Name))
		default:
			return fault.Rejected.Errorf("%s lacks the column %q (it has %s): if it was renamed, declare it with the other name in Formerly; if it may be absent, declare it Optional",
				t.Name, c.Field.Name, listed(t.header.Columns.Names()))
		}
	}
	return nil
}

func listed(names []string) string {
	const most = 30
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, value.Quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}

// passesThrough reports whether the table's own Parquet file can stand as a staged file.
func (p *plan) passesThrough(t *table) bool {
	if t.header.Parquet == "" || t.lacks != "" {
		return false
	}
	used := 0
	for place, sources := range t.sources {
		for _, i := range sources {
			if given, staged := t.header.Columns[i], p.columns[place].Field; given.Name != staged.Name || !given.Widens(staged, schema.SameFamily) {
				return false
			}
			used++
		}
	}
	return used == len(t.header.Columns)
}
