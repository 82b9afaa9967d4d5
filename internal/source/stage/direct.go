package stage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/engine/plain"
	"github.com/atlas/atlas/internal/source/value"
)

// A file that a cluster has surveyed takes part in the plan through its samples. They stand for all its values:
// they infer the same types, and if they fit a type, so does every value between them.

// remote is what is known of an input that a cluster is to read.
type remote struct {
	// lines is nil for Parquet.
	lines  *plain.Lines
	survey plain.Survey
}

// NotPlain is the error of Run when some inputs must be read here after all. It says why, by their names.
type NotPlain map[string]string

func (n NotPlain) Error() string { return fmt.Sprintf("%d files must be staged", len(n)) }

// RemoteParquet returns the input for a file whose URI is header.Parquet.
func RemoteParquet(name string, header Header) Input {
	return remoteInput(name, header, &remote{survey: plain.Survey{Rows: header.ParquetRows}})
}

// RemoteLines returns the input for a file that was surveyed without an obstacle.
func RemoteLines(name string, header Header, lines plain.Lines, survey plain.Survey) Input {
	for _, key := range survey.Keys {
		header.Columns = append(header.Columns, schema.Field{Name: key})
	}
	return remoteInput(name, header, &remote{lines: &lines, survey: survey})
}

func remoteInput(name string, header Header, r *remote) Input {
	return Input{Name: name, remote: r, Open: func(context.Context) (Rows, error) { return &sampleRows{remote: r, header: header}, nil }}
}

// sampleRows has a row for each bound of the column with the most samples.
type sampleRows struct {
	*remote
	header Header
	next   int
}

func (s *sampleRows) Header() Header { return s.header }
func (*sampleRows) Close() error     { return nil }

func (s *sampleRows) Next(row *Row) error {
	row.Values = make([]value.Value, len(s.survey.Samples))
	more := s.next == 0 && s.survey.Rows > 0
	for i, samples := range s.survey.Samples {
		if s.next/2 < len(samples) {
			row.Values[i], more = s.bounds(samples[s.next/2])[s.next%2], true
		}
	}
	if s.next++; !more {
		return io.EOF
	}
	return nil
}

func (r *remote) bounds(s plain.Sample) []value.Value {
	kind := value.Number
	switch {
	case !r.lines.JSON:
		kind = value.Cell
	case s.Quoted:
		kind = value.String
	case s.Form == plain.Truth:
		kind = value.Bool
	}
	return []value.Value{{Kind: kind, Text: s.Least}, {Kind: kind, Text: s.Greatest}}
}

// checkRemote fails with NotPlain unless the cluster would get the same rows from every remote input as Atlas.
func (p *plan) checkRemote(ctx context.Context, dir string) error {
	found := NotPlain{}
	for _, t := range p.tables {
		switch {
		case t.remote == nil:
		case t.lacks != "":
			found[t.Name] = t.lacks
		case t.remote.lines == nil:
			if !p.readsByName(t) {
				found[t.Name] = "some of its columns must be renamed or converted"
			}
		default:
			why, err := p.doubt(ctx, t, dir)
			if err != nil {
				return err
			}
			if why != "" {
				found[t.Name] = why
			}
		}
	}
	if len(found) > 0 {
		return found
	}
	return nil
}

// readsByName is passesThrough for a cluster, which ignores other columns, and the case of ASCII letters.
func (p *plan) readsByName(t *table) bool {
	for place, sources := range t.sources {
		for _, i := range sources {
			given, staged := t.header.Columns[i], p.columns[place].Field
			ascii := !strings.ContainsFunc(given.Name+staged.Name, func(r rune) bool { return r > unicode.MaxASCII })
			if named := given.Name == staged.Name || ascii && strings.EqualFold(given.Name, staged.Name); !named || !given.Widens(staged, schema.SameFamily) {
				return false
			}
		}
	}
	return true
}

// doubt says why a surveyed file is not plain, or returns "".
func (p *plan) doubt(ctx context.Context, t *table, dir string) (string, error) {
	if !t.surveyed {
		if err := t.look(ctx, func(Header) bool { return true }); err != nil {
			return "", err
		}
	}
	// Values of no known form may be numbers, which tell how the file spells its fractions.
	mayHaveCommas := slices.ContainsFunc(t.remote.survey.Samples, t.remote.unsure)
	for place, sources := range t.sources {
		c := p.columns[place]
		if len(sources) > 1 {
			return fmt.Sprintf("the column %q arrives under two names", c.Field.Name), nil
		}
		for _, i := range sources {
			style := t.styles[i]
			if mayHaveCommas && t.header.Style.Mark == value.UnknownMark && !t.profiles[i].HasPoint() {
				style.Mark = value.DoubtfulMark
			}
			for _, s := range t.remote.survey.Samples[i] {
				if !c.takes(s, style) {
					return fmt.Sprintf("the column %q has values like %s", c.Field.Name, value.Quote(s.Greatest)), nil
				}
			}
		}
	}
	if len(p.columns) == 0 {
		return "it has no columns", nil
	}
	path, unfit := filepath.Join(dir, "samples.parquet"), &unfitFile{path: filepath.Join(dir, "unfit-samples.parquet")}
	_, err := p.write(ctx, t, path, unfit)
	if closing := errors.Join(unfit.close(), os.RemoveAll(path), os.RemoveAll(unfit.path)); closing != nil {
		return "", closing
	}
	if unfit.rows > 0 || fault.Of(err) == fault.Rejected {
		return "some of its values do not fit their columns", nil
	}
	return "", err
}

// unsure reports whether a column has values of no known form, and none that is seen to be text.
func (r *remote) unsure(samples []plain.Sample) bool {
	var seen value.Profile
	other := false
	for _, s := range samples {
		other = other || s.Form == plain.Other
		for _, v := range r.bounds(s) {
			seen.Observe(v)
		}
	}
	return other && !seen.HasText()
}

// takes reports whether a cast gives the values what a converter would, provided that their bounds fit.
func (c *column) takes(s plain.Sample, style value.Style) bool {
	t := c.Field.Type
	switch {
	case t.Kind == schema.String:
		// Without a value that is surely text, the whole column might have been inferred as something else.
		return s.Form != plain.Other || !c.added || c.profile.HasText()
	case t.Kind == schema.Binary || t.Nested() || c.Layout != "":
		return false
	}
	switch s.Form {
	case plain.Empty:
		return true
	case plain.Whole, plain.Fraction, plain.Exponent:
		return (s.Form == plain.Whole || style.Mark == value.UnknownMark || style.Mark == value.Point) && c.takesNumbers(s)
	case plain.Truth:
		return t.Kind == schema.Boolean
	case plain.Day, plain.Wall:
		return t.Kind == schema.TimestampNTZ || t.Kind == schema.Timestamp && style.Zone == nil || t.Kind == schema.Date && s.Form == plain.Day
	case plain.Instant:
		return t.Kind == schema.Timestamp
	default:
		return false
	}
}

func (c *column) takesNumbers(s plain.Sample) bool {
	// Every number with so few digits comes through its type unchanged.
	const floatDigits, doubleDigits = 6, 15
	mantissa, _, _ := strings.Cut(strings.ToLower(s.Least), "e")
	if s.Form == plain.Fraction {
		mantissa = strings.TrimRight(mantissa, "0")
	}
	digits := len(strings.NewReplacer("-", "", ".", "").Replace(mantissa))
	mayRound := c.Declared && s.Form != plain.Whole
	switch t := c.Field.Type; t.Kind {
	case schema.Boolean:
		return len(s.Least) == 1
	case schema.Double:
		return mayRound || digits <= doubleDigits
	case schema.Float:
		return s.Form != plain.Exponent && (mayRound || digits <= floatDigits)
	default:
		return s.Form != plain.Exponent && (t.Integral() || t.Kind == schema.Decimal)
	}
}

// direct describes a remote table, and returns its URI.
func (p *plan) direct(t *table, place int) (plain.File, string) {
	d := plain.File{Place: place, Rows: t.remote.survey.Rows, Lines: t.remote.lines, Keys: t.remote.survey.Keys}
	if d.Lines == nil {
		d.Retimed = t.header.Retimed || !p.passesThrough(t)
		return d, t.header.Parquet
	}
	for _, sources := range t.sources {
		if len(sources) == 0 {
			d.Sources = append(d.Sources, -1)
		} else {
			d.Sources = append(d.Sources, sources[0])
		}
	}
	return d, d.Lines.URI
}
