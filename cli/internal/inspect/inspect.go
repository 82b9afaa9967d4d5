// Package inspect reads a delivered file as an Ingest block would, and says what it found.
package inspect

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/value"
	"github.com/atlas/atlas/internal/table"
)

// shown is how many rows, unfit rows and keys a report has.
const shown = 5

// Options say what to inspect.
type Options struct {
	// File is a path, a gs:// URI or a URL.
	File string
	// Format is "" to go by the name.
	Format string
	// Settings are the source's options, as NAME=VALUE.
	Settings []string
}

// Report is what `atlas inspect --json` prints.
type Report struct {
	File    string        `json:"file"`
	Format  string        `json:"format"`
	Facts   []source.Fact `json:"facts"`
	Columns []Column      `json:"columns"`
	Rows    int64         `json:"rows"`
	// Keys lists the columns, or else the pairs of them, that are never NULL and tell the file's rows apart.
	Keys  [][]string  `json:"keys"`
	First [][]*string `json:"first"`
	// Loads is set if the declaration reads every row.
	Loads       bool     `json:"loads"`
	Doubts      []string `json:"doubts"`
	Declaration string   `json:"declaration"`
}

// Column has its type in SQL spelling.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Run inspects a file. What is wrong with its content is no error, but one of the report's doubts.
func Run(ctx context.Context, ws *table.Workspace, o Options) (Report, error) {
	d, err := declare(o)
	if err != nil {
		return Report{}, err
	}
	r := Report{File: d.label, Format: d.format, Facts: []source.Fact{}, Columns: []Column{}, Keys: [][]string{}, First: [][]*string{}, Doubts: []string{}}
	env := source.Env{Root: d.root, Scratch: ws.Scratch, Getenv: os.Getenv}
	objects, err := d.delivery.List(ctx, env)
	if err != nil {
		return r, err
	} else if len(objects) == 0 {
		return r, fault.Usage.Errorf("there is no file %s", d.label)
	}
	staged, err := d.delivery.Stage(ctx, env, objects, source.Request{First: true, Quarantine: true, Changes: d.envelope != ""})
	if err != nil && fault.Of(err) == fault.Rejected {
		r.Doubts, err = append(r.Doubts, err.Error()), nil
	} else if err == nil {
		err = r.describe(ctx, ws.Session, staged, d.envelope != "")
	}
	r.Declaration = d.code(r)
	return r, err
}

func (r *Report) describe(ctx context.Context, s engine.Session, staged source.Staged, changes bool) error {
	columns := staged.Schema.Without(source.OperationColumn, source.PositionColumn)
	r.Facts, r.Rows, r.Loads = append(r.Facts, staged.Facts...), staged.Rows, staged.UnfitRows == 0
	for _, f := range columns {
		r.Columns = append(r.Columns, Column{f.Name, sqlType(f)})
		if reading := value.Reading(staged.Readings[f.Name]); reading&value.AssumedPoint != 0 {
			r.Doubts = append(r.Doubts, fmt.Sprintf("column %q: numbers like 1.234 are taken to have a fraction; DecimalMark settles it", f.Name))
		} else if reading&value.AssumedDayFirst != 0 {
			r.Doubts = append(r.Doubts, fmt.Sprintf("column %q: dates like 01.02.2024 are taken to start with the day; DateOrder settles it", f.Name))
		}
	}
	if err := r.noteUnfit(ctx, s, staged); err != nil || len(columns) == 0 {
		return err
	}
	rows, err := s.Scan(ctx, engine.Plain(columns, staged.Files...))
	if err != nil {
		return err
	}
	items := sqltext.Map(columns, func(f schema.Field) string {
		if f.Type.Kind == schema.Binary {
			return "hex(" + sqltext.Name(f.Name) + ")"
		}
		return sqltext.Name(f.Name)
	})
	first, err := engine.Sample(ctx, s, fmt.Sprintf("SELECT %s FROM (%s) AS t", sqltext.List(items), rows), shown)
	if r.First = append(r.First, first...); err != nil || r.Rows == 0 {
		return err
	}
	if err := r.noteText(ctx, s, rows, columns); err != nil || changes {
		return err
	}
	return r.findKeys(ctx, s, rows, columns)
}

func (r *Report) noteUnfit(ctx context.Context, s engine.Session, staged source.Staged) error {
	if staged.UnfitRows == 0 {
		return nil
	}
	unfit, err := s.Scan(ctx, engine.Plain(source.UnfitSchema, staged.Unfit))
	if err != nil {
		return err
	}
	found, err := engine.Sample(ctx, s, fmt.Sprintf("SELECT min(line), reason FROM (%s) AS t GROUP BY reason ORDER BY 1", unfit), shown)
	for _, row := range found {
		r.Doubts = append(r.Doubts, fmt.Sprintf("row at %s: %s", *row[0], *row[1]))
	}
	r.Doubts = append(r.Doubts, fmt.Sprintf("%d of %d rows do not fit", staged.UnfitRows, staged.UnfitRows+staged.Rows))
	return err
}

// widest is how many columns are searched for keys and for stray words.
const widest = 64

// noteText names the columns that are text only because of a few of their values, or for want of any.
func (r *Report) noteText(ctx context.Context, s engine.Session, rows string, columns schema.Schema) error {
	for _, f := range columns[:min(len(columns), widest)] {
		if f.Type.Kind != schema.String {
			continue
		}
		word := fmt.Sprintf("coalesce(try_cast(%[1]s AS DOUBLE)::VARCHAR, try_cast(%[1]s AS DATE)::VARCHAR) IS NULL AND %[1]s IS NOT NULL", sqltext.Name(f.Name))
		found, err := engine.Sample(ctx, s, fmt.Sprintf("SELECT count(%[1]s) = 0, count(*) FILTER (%[2]s) BETWEEN 1 AND count(%[1]s) // 3, min(%[1]s) FILTER (%[2]s) FROM (%[3]s) AS t",
			sqltext.Name(f.Name), word, rows), 1)
		switch {
		case err != nil:
			return err
		case *found[0][0] == "true":
			r.Doubts = append(r.Doubts, fmt.Sprintf("column %q has no values, so its type is not known", f.Name))
		case *found[0][1] == "true":
			r.Doubts = append(r.Doubts, fmt.Sprintf("column %q is mostly numbers or dates, and is text because of values like %s: list such in NullTexts if they mean none",
				f.Name, value.Quote(*found[0][2])))
		}
	}
	return nil
}

func (r *Report) findKeys(ctx context.Context, s engine.Session, rows string, columns schema.Schema) error {
	const paired = 6
	var singles, pairs [][]string
	for _, f := range columns[:min(len(columns), widest)] {
		if !f.Type.Nested() && f.Type.Scale == 0 && !slices.Contains([]schema.Kind{schema.Float, schema.Double, schema.Binary}, f.Type.Kind) {
			for _, earlier := range singles {
				if len(singles) < paired {
					pairs = append(pairs, []string{earlier[0], f.Name})
				}
			}
			singles = append(singles, []string{f.Name})
		}
	}
	for _, candidates := range [][][]string{singles, pairs} {
		for _, key := range candidates {
			whole := sqltext.Where(sqltext.Project(rows, key), "COLUMNS(*) IS NOT NULL")
			distinct, err := engine.Count(ctx, s, "SELECT DISTINCT * FROM ("+whole+") AS t")
			if err != nil {
				return err
			}
			if distinct == r.Rows {
				r.Keys = append(r.Keys, key)
			}
			if len(r.Keys) == shown {
				return nil
			}
		}
		if len(r.Keys) > 0 {
			break
		}
	}
	return nil
}
