package transform

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/records"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/table"
)

const (
	// flushRows is how many of the function's rows may wait in memory for another call.
	flushRows = 2048
	// maxGroupBytes bounds a group, which is held in memory.
	maxGroupBytes = 1 << 30
)

// groupNumber ties the function's rows to their group, whose key it then need not copy.
var groupNumber = schema.Field{Name: schema.Reserved + "number", Type: schema.Of(schema.Long)}

type emitter = func(arrow.Record) error

// call runs the function, and returns how many rows out holds afterwards.
func (r *goRun) call(ctx context.Context, in arrow.Record, out *array.RecordBuilder) (int, error) {
	if err := r.Func(ctx, in, out); err != nil {
		return 0, err
	}
	return builtRows(out)
}

func (r *goRun) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the function for %s: %w", r.Into.Name, err)
}

// eachRow returns what the function makes of a query's rows.
func (r *goRun) eachRow(ctx context.Context, rows string) (string, error) {
	out := array.NewRecordBuilder(memory.DefaultAllocator, records.ArrowSchema(r.Columns))
	defer out.Release()
	files, err := r.env.Spool(ctx, sqltext.Project(rows, r.seen.Names()), r.seen)
	if err != nil {
		return "", err
	}
	made, err := r.env.Pipe(ctx, files, r.seen, r.Columns, func(batch arrow.Record, emit emitter) error {
		if _, err := r.call(ctx, batch, out); err != nil {
			return err
		}
		built := out.NewRecord()
		defer built.Release()
		if err := checkValues(built); err != nil {
			return err
		}
		return emit(built)
	}, nil)
	return made.SQL, r.blame(err)
}

// eachGroup returns what the function makes of the groups among a query's rows, with their keys first.
func (r *goRun) eachGroup(ctx context.Context, rows string) (string, error) {
	session, names := r.env.Session, r.group.Names()
	distinct, err := engine.Distinct(ctx, session, rows, names)
	if err != nil {
		return "", err
	}
	keys, err := session.Materialize(ctx, fmt.Sprintf("SELECT *, CAST(row_number() OVER (ORDER BY %s) AS BIGINT) AS %s FROM (%s) AS t", sqltext.Names(names), groupNumber.Name, distinct.SQL))
	if err != nil {
		return "", err
	}
	given := r.seen
	if r.Feed {
		given = slices.Concat(given, table.FeedColumns)
	}
	from, to := append(slices.Clone(given), groupNumber), append(slices.Clone(r.Columns), groupNumber)
	order := sqltext.Map(given.Names(), func(name string) string { return sqltext.Name(name) + " NULLS LAST" })
	g := &grouper{
		goRun: r, given: records.ArrowSchema(given), emitted: records.ArrowSchema(to),
		out:     array.NewRecordBuilder(memory.DefaultAllocator, records.ArrowSchema(r.Columns)),
		numbers: array.NewInt64Builder(memory.DefaultAllocator),
	}
	var files []string
	err = engine.InParts(session, 0, func(parts int64) error {
		files = nil
		for i := range parts {
			some := sqltext.Where(keys.SQL, fmt.Sprintf("%[1]s > %[2]d AND %[1]s <= %[3]d", groupNumber.Name, keys.Rows*i/parts, keys.Rows*(i+1)/parts))
			numbered := fmt.Sprintf("SELECT l.*, r.%s FROM (%s) AS l JOIN (%s) AS r ON %s", groupNumber.Name, rows, some, sqltext.SameIn("l", "r", names))
			sorted, err := r.env.Spool(ctx, sqltext.Project(numbered, from.Names())+" ORDER BY "+groupNumber.Name+", "+sqltext.List(order), from)
			if err != nil {
				return err
			}
			files = append(files, sorted...)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	made, err := r.env.Pipe(ctx, files, from, to,
		func(batch arrow.Record, emit emitter) error { return g.take(ctx, batch, emit) },
		func(emit emitter) error {
			if err := g.end(ctx, emit); err != nil {
				return err
			}
			return g.flush(emit)
		})
	if err != nil && g.open {
		shown, _ := engine.Sample(ctx, r.env.Session, fmt.Sprintf("%s WHERE %s = %d", keys.SQL, groupNumber.Name, g.number), 1)
		if len(shown) > 0 {
			err = fmt.Errorf("group (%s): %w", engine.Show(r.group.Names(), shown[0]), err)
		}
	}
	return fmt.Sprintf("SELECT %s, %s FROM (%s) AS l JOIN (%s) AS r ON l.%[5]s = r.%[5]s",
		sqltext.List(sqltext.Columns("l", r.group.Names())), sqltext.List(sqltext.Columns("r", r.Columns.Names())),
		keys.SQL, made.SQL, groupNumber.Name), r.blame(err)
}

// grouper cuts batches that are sorted by group into one record a group, and calls the function on each.
type grouper struct {
	*goRun
	given, emitted *arrow.Schema
	out            *array.RecordBuilder
	numbers        *array.Int64Builder

	// While open is set, parts holds the rows of the group with that number so far.
	open   bool
	number int64
	parts  []arrow.Record
	bytes  uint64
}

func (g *grouper) take(ctx context.Context, batch arrow.Record, emit emitter) error {
	last := int(batch.NumCols()) - 1
	numbers := batch.Column(last).(*array.Int64).Int64Values()
	rows := array.NewRecord(g.given, batch.Columns()[:last], batch.NumRows())
	defer rows.Release()
	for start, end := 0, 0; start < len(numbers); start = end {
		for end < len(numbers) && numbers[end] == numbers[start] {
			end++
		}
		if numbers[start] < g.number {
			return errors.New("the engine did not keep the groups in order")
		}
		if numbers[start] != g.number {
			if err := g.end(ctx, emit); err != nil {
				return err
			}
		}
		g.open, g.number, g.parts = true, numbers[start], append(g.parts, rows.NewSlice(int64(start), int64(end)))
	}
	for _, column := range rows.Columns() {
		g.bytes += column.Data().SizeInBytes()
	}
	if g.bytes > maxGroupBytes {
		return fault.Rejected.Errorf("it takes more than the %d MiB allowed: group by more columns, or Select fewer", maxGroupBytes>>20)
	}
	return nil
}

// end calls the function on the open group.
func (g *grouper) end(ctx context.Context, emit emitter) error {
	if !g.open {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	group, err := concatenate(g.parts)
	if err != nil {
		return err
	}
	defer group.Release()
	g.parts, g.bytes = g.parts[:0], 0
	built, err := g.call(ctx, group, g.out)
	if err != nil {
		return err
	}
	if built > g.numbers.Len() && g.Feed && allRemoved(group) {
		return errors.New("all its rows were removed, so a batch run would not see it: make no row of a removed one, or keep the past with blocks.History")
	}
	for g.numbers.Len() < built {
		g.numbers.Append(g.number)
	}
	if g.open = false; built < flushRows {
		return nil
	}
	return g.flush(emit)
}

func (g *grouper) flush(emit emitter) error {
	built, numbers := g.out.NewRecord(), g.numbers.NewArray()
	defer built.Release()
	defer numbers.Release()
	if err := checkValues(built); err != nil {
		return err
	}
	numbered := array.NewRecord(g.emitted, append(slices.Clone(built.Columns()), numbers), built.NumRows())
	defer numbered.Release()
	return emit(numbered)
}

func allRemoved(group arrow.Record) bool {
	types := group.Column(int(group.NumCols()) - len(table.FeedColumns)).(*array.String)
	for i := range types.Len() {
		if types.IsNull(i) || types.Value(i) != "delete" && !strings.HasSuffix(types.Value(i), "preimage") {
			return false
		}
	}
	return true
}

// concatenate joins records of one schema, and takes over the references to them.
func concatenate(parts []arrow.Record) (arrow.Record, error) {
	if len(parts) == 1 {
		return parts[0], nil
	}
	columns := make([]arrow.Array, parts[0].NumCols())
	for i := range columns {
		var err error
		if columns[i], err = array.Concatenate(sqltext.Map(parts, func(p arrow.Record) arrow.Array { return p.Column(i) }), memory.DefaultAllocator); err != nil {
			return nil, err
		}
		defer columns[i].Release()
	}
	whole := array.NewRecord(parts[0].Schema(), columns, int64(columns[0].Len()))
	for _, p := range parts {
		p.Release()
	}
	return whole, nil
}
