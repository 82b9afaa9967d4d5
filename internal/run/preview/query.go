package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/sql/incremental"
	"github.com/atlas/atlas/internal/sql/tree"
	"github.com/atlas/atlas/internal/table"
)

// harmless are the table functions that a query may call. Others read or write files, or change settings.
var harmless = []string{"generate_series", "json_each", "json_tree", "range", "repeat", "unnest"}

// atClause finds the expression in the text of a table reference that has one.
var atClause = regexp.MustCompile(`(?is)\bAT\s*\(\s*(?:VERSION|TIMESTAMP)\s*=>(.*)\)$`)

// query is a user's statement on its way into a session.
type query struct {
	*run.Runner
	ws *table.Workspace
	// empty has, for each table that is defined, a query with its columns and no rows.
	empty map[string]string
}

// Query defines the tables that a user's SELECT reads, and returns it as a query that can be nested, with its columns.
// It refuses a statement that could write anything.
func Query(ctx context.Context, r *run.Runner, ws *table.Workspace, statement string) (string, []engine.Column, error) {
	q := query{r, ws, map[string]string{}}
	statement, err := q.defineEarlier(ctx, statement)
	if err != nil {
		return "", nil, err
	}
	if _, err := q.parse(ctx, statement); err != nil {
		return "", nil, err
	}
	parsed, err := incremental.Parse(ctx, r.Parser(), statement, nil)
	if err != nil {
		return "", nil, fault.Usage.Wrap(err)
	}
	for _, name := range slices.DeleteFunc(parsed.Tables, func(name string) bool { return strings.HasPrefix(name, schema.Reserved) }) {
		latest, err := q.latest(ctx, name)
		if err == nil {
			err = q.define(ctx, name, name, latest)
		}
		if err != nil {
			return "", nil, err
		}
	}
	if _, err := ws.Session.Describe(ctx, statement); err != nil {
		return "", nil, step.Unfit(ctx, err)
	}
	rows, err := parsed.Whole(ctx, incremental.Setting{Session: ws.Session, Parser: r.Parser(), Empty: q.empty, Now: time.Now(), Ordered: true})
	if err != nil {
		return "", nil, err
	}
	columns, err := ws.Session.Describe(ctx, rows)
	return rows, columns, err
}

// parse refuses all but a SELECT that only reads tables.
func (q query) parse(ctx context.Context, statement string) (*tree.Node, error) {
	root, err := tree.Parse(ctx, q.Parser(), statement)
	if errors.Is(err, tree.ErrNoTree) {
		return nil, fault.Usage.Errorf("the query must be one SELECT, and a PIVOT in it must list its values with IN")
	}
	root.Walk(func(n *tree.Node) bool {
		if name := n.Get("function").Function(); n.Type() == "TABLE_FUNCTION" && !slices.Contains(harmless, name) {
			err = fmt.Errorf("a query reads only the lake's tables, so it cannot call %s (it can call %s)", name, sqltext.List(harmless))
		} else if n.Type() == "SHOW_REF" && n.Get("query") == nil {
			err = errors.New("a query cannot list tables: use the command `table list`")
		}
		return err == nil
	})
	return root, fault.Usage.Wrap(err)
}

// defineEarlier defines a view for each table with AT (VERSION => …) or AT (TIMESTAMP => …), and puts that in its place.
func (q query) defineEarlier(ctx context.Context, statement string) (string, error) {
	root, err := q.parse(ctx, statement)
	if err != nil {
		return "", err
	}
	var refs []*tree.Node
	root.Walk(func(n *tree.Node) bool {
		dated := n.IsTable() && n.Get("at_clause") != nil
		if dated {
			refs = append(refs, n)
		}
		return !dated
	})
	start := func(n *tree.Node) int { from, _ := n.Span(); return from }
	slices.SortFunc(refs, func(a, b *tree.Node) int { return start(b) - start(a) })
	for i, ref := range slices.CompactFunc(refs, func(a, b *tree.Node) bool { return start(a) == start(b) }) {
		from, to := ref.Span()
		name, view := ref.TableName(), fmt.Sprintf("%sat%d", schema.Reserved, i)
		match := atClause.FindStringSubmatch(statement[from:min(to, len(statement))])
		if match == nil || ref.Get("sample") != nil {
			return "", fault.Usage.Errorf("write an earlier %[1]s as %[1]s AT (VERSION => 3) or %[1]s AT (TIMESTAMP => '2026-01-31'), without a sample", name)
		}
		earlier, err := q.earlier(ctx, name, strings.EqualFold(ref.Text("at_clause", "unit"), "version"), match[1])
		if err == nil {
			err = q.define(ctx, view, name, earlier)
		}
		if err != nil {
			return "", err
		}
		alias := sqltext.Name(cmp.Or(ref.Text("alias"), ref.Text("table_name")))
		if columns := ref.Texts("column_name_alias"); columns != nil {
			alias += "(" + sqltext.Names(columns) + ")"
		}
		statement = statement[:from] + view + " AS " + alias + statement[to:]
	}
	return statement, nil
}

func (q query) latest(ctx context.Context, name string) (v Version, err error) {
	if v.Log, v.Snapshot, err = q.Lake.Latest(ctx, name); err == nil && v.Snapshot == nil {
		err = fault.Usage.Errorf("unknown table %s: there is none at %s; the command `table list` shows the tables", name, v.Log.Store().URI())
	}
	return v, err
}

// earlier reads a table at the version that an expression gives, or else at the time.
func (q query) earlier(ctx context.Context, name string, isVersion bool, expression string) (Version, error) {
	v, err := q.latest(ctx, name)
	if err != nil {
		return v, err
	}
	format := "SELECT coalesce(epoch_ms(CAST((%s\n) AS TIMESTAMPTZ)), error('the time is NULL'))"
	if isVersion {
		format = "SELECT coalesce(CAST((%s\n) AS BIGINT), -1)"
	}
	statement := fmt.Sprintf(format, expression)
	if root, err := q.parse(ctx, statement); err != nil || root.Has((*tree.Node).IsSubquery) {
		return v, cmp.Or(err, fault.Usage.Errorf("the AT of %s must be a constant", name))
	}
	numbers, err := engine.Integers(ctx, q.ws.Session, statement)
	if err != nil {
		return v, fault.Usage.Errorf("the AT of %s: %w", name, err)
	}
	version := numbers[0]
	if !isVersion {
		moment := time.UnixMilli(numbers[0]).UTC()
		if version, err = versionBefore(ctx, v.Log, moment.Add(time.Millisecond)); err == nil && version < 0 {
			return v, fault.Usage.Errorf("%s did not exist at %s", name, moment.Format(time.RFC3339))
		}
	}
	if err == nil && (version < 0 || version > v.Snapshot.Version) {
		return v, fault.Usage.Errorf("%s has no version %d: its versions go up to %d", name, version, v.Snapshot.Version)
	}
	if err == nil {
		v.Snapshot, err = v.Log.At(ctx, version)
	}
	if delta.IsGone(err) {
		err = fmt.Errorf("table %s: %w; `table history` shows what is left", name, err)
	}
	return v, err
}

func (q query) define(ctx context.Context, view, name string, v Version) error {
	q.ws.Largest = max(q.ws.Largest, step.Size(v.Snapshot))
	q.empty[view] = engine.Exposed(q.ws.Session, v.Snapshot.Schema, engine.Empty(q.ws.Session, v.Snapshot.Schema))
	rows, err := q.ws.Open(name, v.Log).Rows(ctx, v.Snapshot)
	if err != nil {
		return err
	}
	return q.ws.Session.Define(ctx, view, engine.Exposed(q.ws.Session, v.Snapshot.Schema, rows))
}
