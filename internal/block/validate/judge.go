package validate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/atlas/atlas/internal/base/records"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/rule"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/incremental"
	"github.com/atlas/atlas/internal/sql/tree"
)

// Judge applies checks to a table. The SQL checks together are one query, so a check that looks at other rows
// or tables is kept right by the same strategies as a Transform.
type Judge struct {
	from  string
	rules []rule.Rule
	query step.Query
}

// NewJudge checks the declarations of the rules for a table.
func NewJudge(ctx context.Context, parser engine.Parser, from string, rules []rule.Rule) (*Judge, error) {
	if from == "" {
		return nil, errors.New("it has no From")
	}
	row := sqltext.Name(from[strings.LastIndex(from, ".")+1:])
	items := []string{row + ".*"}
	for i, r := range rules {
		switch {
		case r.Name == "":
			return nil, fmt.Errorf("check %d has no name", i+1)
		case r.Err != nil:
			return nil, fmt.Errorf("check %q: %w", r.Name, r.Err)
		case r.Action == rule.Warn && r.Limit != nil:
			return nil, fmt.Errorf("check %q: it cannot both warn and fail", r.Name)
		case slices.ContainsFunc(rules[:i], func(other rule.Rule) bool { return other.Name == r.Name }):
			return nil, fmt.Errorf("two checks are named %q: rename one with Named", r.Name)
		case r.Condition != nil:
			condition := r.Condition.SQL(from, row)
			if root, err := tree.Parse(ctx, parser, "SELECT "+condition); err != nil {
				return nil, fmt.Errorf("check %q: %w", r.Name, err)
			} else if len(root.Items("select_list")) != 1 || root.Get("from_table").Type() != "EMPTY" {
				return nil, fmt.Errorf("check %q: it must be one condition", r.Name)
			}
			items = append(items, fmt.Sprintf("NOT coalesce((\n%s\n), FALSE) AS %s", condition, failed(i)))
		}
	}
	query, err := incremental.Parse(ctx, parser, fmt.Sprintf("SELECT %s FROM %s", strings.Join(items, ",\n"), sqltext.Table(from)), nil)
	// Rows that arrived after the run began must not seem to be from the future, so a check sees the clock as it is.
	query.Volatile, query.Clock = query.Unrepeatable(), incremental.ClockUse{}
	return &Judge{from: from, rules: rules, query: step.Query{Query: query, Raw: true}}, err
}

// Reads lists the tables that the checks read.
func (j *Judge) Reads() []string { return j.query.Tables }

// failed names the column that is true where a row fails the rule with that index.
func failed(i int) string { return fmt.Sprintf("%sfailed%d", schema.Reserved, i) }

// Verdicts are rows of the table, each followed by a column for every rule.
type Verdicts struct {
	*Judge
	// columns are the table's own.
	columns schema.Schema
	// rows is "" if no verdict has changed. It can be evaluated more than once.
	rows string
	// weighted is set if the rows are changes, which have a last column engine.Weight.
	weighted bool
	// byRow is set if the changes are just the table's own, in which no row is both removed and added.
	byRow      bool
	strategy   string
	recomputed int64
	// changed is about how many rows a change has.
	changed int64
}

func (v *Verdicts) none() bool { return v.rows == "" }

// Whole judges every row of the pinned table.
func (j *Judge) Whole(ctx context.Context, env *step.Env) (*Verdicts, error) {
	rows, _, err := j.query.Whole(ctx, env)
	if err != nil {
		return nil, err
	}
	if j.query.Volatile != "" {
		once, err := env.Session.Materialize(ctx, rows)
		if err != nil {
			return nil, err
		}
		rows = once.SQL
	}
	v := &Verdicts{Judge: j, columns: j.columnsOf(env), rows: rows}
	return v, v.callFuncs(ctx, env)
}

// Changes judges the rows whose verdict the changes above those versions can affect. It may return a *step.Fallback.
func (j *Judge) Changes(ctx context.Context, env *step.Env, since map[string]int64) (*Verdicts, error) {
	v := &Verdicts{Judge: j, columns: j.columnsOf(env), weighted: true, strategy: step.Unchanged}
	span := step.Span{Since: since, Stored: step.Size(env.Input(j.from).Snapshot)}
	d, inputs, err := j.query.Prepare(ctx, env, span, func(*incremental.Plan) (incremental.Output, error) { return nil, nil })
	if err != nil {
		return nil, err
	}
	if d == nil {
		return v, nil
	}
	if err := v.derive(ctx, env, d, inputs); err != nil {
		return nil, step.OrFallback(ctx, err)
	}
	if err := v.callFuncs(ctx, env); err != nil {
		return nil, err
	}
	return v, nil
}

func (v *Verdicts) derive(ctx context.Context, env *step.Env, d *incremental.Derivation, inputs step.Inputs) error {
	change, err := d.Derive(ctx, inputs, nil)
	if err == nil && change.Whole != "" {
		err = &step.Fallback{Reason: change.Whole}
	}
	if v.strategy, v.recomputed = string(change.Strategy), change.Recomputed; err != nil || change.Weighted == "" {
		return err
	}
	if v.byRow = change.Strategy == incremental.Rows; v.byRow {
		// Only changed rows were judged, so nothing cancels.
		v.rows, v.changed = change.Weighted, inputs[v.from].Changed
		return nil
	}
	net, err := engine.Net(ctx, env.Session, sqltext.Map(d.Columns, func(c engine.Column) string { return c.Name }), change.Weighted)
	if net.Rows() > 0 {
		v.rows, v.changed = net.Weighted, net.Rows()
	}
	return err
}

// columnsOf leaves out the constraints and physical names that belong to the input's storage.
func (j *Judge) columnsOf(env *step.Env) schema.Schema {
	return env.Input(j.from).Snapshot.Schema.Bare()
}

// callFuncs adds the columns of the rules that are Go functions.
func (v *Verdicts) callFuncs(ctx context.Context, env *step.Env) error {
	from := slices.Clone(v.columns)
	var added schema.Schema
	var funcs []rule.Rule
	for i, r := range v.rules {
		if flag := (schema.Field{Name: failed(i), Type: schema.Of(schema.Boolean)}); r.Func == nil {
			from = append(from, flag)
		} else {
			added, funcs = append(added, flag), append(funcs, r)
		}
	}
	if len(funcs) == 0 || v.none() {
		return nil
	}
	if v.weighted {
		from = append(from, schema.Field{Name: engine.Weight, Type: schema.Of(schema.Long)})
	}
	to := slices.Concat(from, added)
	shown, emitted := records.ArrowSchema(v.columns), records.ArrowSchema(to)
	files, err := env.Spool(ctx, v.rows, from)
	if err != nil {
		return err
	}
	judged, err := env.Pipe(ctx, files, from, to, func(batch arrow.Record, emit func(arrow.Record) error) error {
		rows := array.NewRecord(shown, batch.Columns()[:len(v.columns)], batch.NumRows())
		defer rows.Release()
		columns := slices.Clone(batch.Columns())
		for _, r := range funcs {
			flags, err := call(ctx, r, rows)
			if err != nil {
				return fmt.Errorf("check %q: %w", r.Name, err)
			}
			defer flags.Release()
			columns = append(columns, flags)
		}
		out := array.NewRecord(emitted, columns, batch.NumRows())
		defer out.Release()
		return emit(out)
	}, nil)
	v.rows = judged.SQL
	return err
}

func call(ctx context.Context, r rule.Rule, rows arrow.Record) (arrow.Array, error) {
	var good []bool
	err := step.Protect(func() (err error) {
		good, err = r.Func(ctx, rows)
		return err
	})
	if err != nil {
		return nil, err
	}
	if int64(len(good)) != rows.NumRows() {
		return nil, fmt.Errorf("it gave %d answers for %d rows", len(good), rows.NumRows())
	}
	flags := array.NewBooleanBuilder(memory.DefaultAllocator)
	defer flags.Release()
	for _, passed := range good {
		flags.Append(!passed)
	}
	return flags.NewArray(), nil
}

// failing is the condition that a row fails some rule with one of the actions.
func (j *Judge) failing(actions ...rule.Action) string {
	terms := []string{"FALSE"}
	for i, r := range j.rules {
		if slices.Contains(actions, r.Action) {
			terms = append(terms, failed(i))
		}
	}
	return "(" + strings.Join(terms, " OR ") + ")"
}

// held is the condition that a row is not published.
func (j *Judge) held() string { return j.failing(rule.Drop, rule.KeepLastGood) }

func (v *Verdicts) where(condition string) string { return sqltext.Where(v.rows, condition) }

// weight is how many times a row counts.
func (v *Verdicts) weight() string {
	if v.weighted {
		return engine.Weight
	}
	return "1"
}
