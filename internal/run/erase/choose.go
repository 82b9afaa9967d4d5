package erase

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/erased"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/incremental"
	"github.com/atlas/atlas/internal/table"
)

// choose adds to the register what the request selects.
func (e *erasure) choose(ctx context.Context) error {
	return e.runner.InWorkspace(ctx, func(ws *table.Workspace) error {
		o, err := e.origin(ctx, ws)
		switch {
		case err != nil:
			return err
		case len(e.Key) > 0:
			return e.chooseKey(ctx, o)
		case e.Where != "":
			return e.chooseWhere(ctx, o)
		}
		return nil
	})
}

// chooseKey takes the key as it is given, whether or not a row has it.
func (e *erasure) chooseKey(ctx context.Context, o origin) error {
	var items []string
	fits := []string{erased.Complete(o.key)}
	for _, f := range o.key {
		at := slices.IndexFunc(e.Key, func(arg string) bool { return strings.HasPrefix(arg, f.Name+"=") })
		if at < 0 || len(e.Key) != len(o.key) {
			return fault.Usage.Errorf("--key must be given once for each column of the key of %s (%s), as COLUMN=VALUE", e.Table, sqltext.List(o.key.Names()))
		}
		text := sqltext.Text(strings.TrimPrefix(e.Key[at], f.Name+"="))
		items = append(items, fmt.Sprintf("TRY_CAST(%s AS %s) AS %s", text, o.Session.TypeName(f.Type), sqltext.Name(f.Name)))
		if f.Type.Integral() || f.Type.Kind == schema.Decimal {
			// A cast rounds, to the key of another row.
			fits = append(fits, fmt.Sprintf("TRY_CAST(%s AS DOUBLE) = CAST(%s AS DOUBLE)", text, sqltext.Name(f.Name)))
		}
	}
	var err error
	e.receipt.Keys, err = e.register.Add(ctx, o.Session, sqltext.Where("SELECT "+sqltext.List(items), strings.Join(fits, " AND ")), o.key, false)
	if err == nil && e.receipt.Keys == 0 {
		err = fault.Usage.Errorf("--key does not fit the key of %s (%s): spell its values as `table read` prints them", e.Table, o.key)
	}
	return err
}

// predicate is a checked --where.
type predicate struct {
	origin
	sql string
	// columns are those that it reads, and takesNull is set if it holds where all are NULL.
	columns   []string
	takesNull bool
}

func (e *erasure) predicate(ctx context.Context, o origin) (predicate, error) {
	// A comment at its end must not take what follows.
	p := predicate{origin: o, sql: "(\n" + e.Where + "\n)"}
	paths, err := incremental.PredicateColumns(ctx, e.runner.Parser(), e.Where)
	if err != nil {
		return p, fault.Usage.Errorf("--where: %w", err)
	}
	p.columns = o.Columns.Only(slices.Concat(paths, strings.Split(strings.Join(paths, "."), "."))...).Names()
	nulls := "SELECT " + sqltext.List(sqltext.Map(o.Columns, func(f schema.Field) string { return engine.Null(o.Session, f) }))
	result, err := o.Session.Describe(ctx, "SELECT "+p.sql+" FROM ("+engine.Exposed(o.Session, o.Columns, nulls)+") AS t")
	if err != nil {
		return p, fault.Usage.Errorf("--where does not fit %s: %w", e.Table, err)
	} else if result[0].Type != "BOOLEAN" {
		return p, fault.Usage.Errorf("--where must be a condition, such as id = 7, and gives a %s", result[0].Type)
	}
	n, err := engine.Count(ctx, o.Session, p.selects(nulls))
	p.takesNull = n > 0 && len(p.columns) > 0
	return p, err
}

func (p predicate) selects(rows string, keep ...string) string {
	return sqltext.Where(engine.Exposed(p.Session, p.Columns, rows, keep...), p.sql)
}

func (p predicate) keysOf(rows string) string { return sqltext.Project(p.selects(rows), p.key.Names()) }

// chooseWhere takes the keys that the predicate selects, and the unfit rows that it selects and that have none.
func (e *erasure) chooseWhere(ctx context.Context, o origin) error {
	p, err := e.predicate(ctx, o)
	if err != nil {
		return err
	}
	present, err := o.Rows(ctx, o.snap)
	if err != nil {
		return err
	}
	// NULL also stands for a column that was added later, and for a value that does not fit. That is no ground to erase.
	past, err := o.past(ctx, p.columns)
	if err == nil && !p.takesNull {
		past, err = e.past(ctx, o, p.columns)
	}
	if err != nil {
		return err
	}
	unfit, err := e.unfit(ctx, o)
	if err != nil {
		return err
	}
	keyless := sqltext.Where(unfit, "NOT ("+erased.Complete(o.key)+")")
	unread, err := engine.Distinct(ctx, o.Session, keyless, erased.Record.Names())
	if err != nil {
		return err
	}
	if p.takesNull {
		unfit, keyless = sqltext.Where(unfit, "FALSE"), sqltext.Where(unfit, "FALSE")
	}
	now, err := engine.Distinct(ctx, o.Session, p.keysOf(present), o.key.Names())
	if err != nil {
		return err
	}
	r := e.receipt
	if r.Keys, err = e.register.Add(ctx, o.Session, sqltext.UnionAll(now.SQL, p.keysOf(past), p.keysOf(sqltext.Where(unfit, erased.Complete(o.key)))), o.key, false); err != nil {
		return err
	}
	r.Records, err = e.register.Add(ctx, o.Session, p.selects(keyless, erased.RecordColumn), erased.Record, true)
	r.PastKeys, r.keyless = r.Keys-now.Rows, unread.Rows-r.Records
	return err
}
