package incremental

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/tree"
)

// block is one SELECT, or any query that is only ever evaluated whole.
type block struct {
	known facts
	core  *core
	text  template
	// opaque, if set, says why no change of the block can be derived.
	opaque string
	// coreUnstable is set if the rows are unstable even before they are grouped.
	coreUnstable bool

	// keys are the group keys, if the block has groups. keyText selects them from the core's rows.
	keys    []anchor
	keyText template
	// outputs say, for each column, what to limit in order to limit it. nil means that nothing will do.
	outputs []*output
}

type output struct {
	anchor
	// key is the index among the group keys, in a block that has groups.
	key int
}

func (a *analyzer) block(original *tree.Node, columns []engine.Column) (relation, error) {
	b := &block{known: facts{columns: columns}, outputs: make([]*output, len(columns))}
	if !hasLimit(original) && len(distinctOn(original)) == 0 && aggregated(original) == aggregated(original.Without("ORDER_MODIFIER")) {
		original = original.Without("ORDER_MODIFIER")
	}
	query := original.Clone()
	leaves, err := a.extract(query)
	if err != nil {
		return nil, err
	}
	for _, l := range leaves {
		b.known.absorb(l.facts())
	}
	inner := a.innerOrderDependence(original, query, true)
	b.coreUnstable = b.known.unstable+inner != ""
	own := cmp.Or(a.orderDependence(original), inner)
	b.known.unstable = cmp.Or(own, b.known.unstable)
	if b.text, err = a.template(query); err != nil {
		return nil, err
	}
	switch {
	case hasLimit(query):
		b.opaque = "the query has a LIMIT"
	case query.Type() != "SELECT_NODE":
		b.opaque = "the query has a UNION BY NAME"
	case own != "" && b.known.ordered:
		b.opaque = own + " relies on the ORDER BY of a subquery"
	case a.aggregatesOuterRows(query):
		b.opaque = "a subquery aggregates the rows around it"
	default:
		err = b.analyze(selectScope{a, query})
	}
	if b.opaque != "" {
		b.core = &core{leaves: leaves}
	}
	return b, err
}

func (b *block) analyze(s selectScope) (err error) {
	var keys []*tree.Node
	if grouped(s.query) {
		if keys, b.opaque = s.groupKeys(); b.opaque != "" {
			return nil
		}
	}
	where := s.expand(s.query.Get("where_clause"))
	var others []*tree.Node
	for _, clause := range []string{"select_list", "group_expressions", "having", "qualify", "modifiers"} {
		others = append(others, s.query.Get(clause))
	}
	if b.core, err = s.newCore(s.from(), where, others...); err != nil {
		return err
	}
	for _, key := range keys {
		bound, err := s.anchor(b.core, key)
		if err != nil {
			return err
		}
		b.keys = append(b.keys, bound)
	}
	if keys != nil {
		if b.keyText, err = s.template(tree.Select(keyItems(keys), s.from(), where)); err != nil {
			return err
		}
	}
	for i, expression := range s.lineage(b.known.names()) {
		switch {
		case !perRow(expression):
		case keys != nil:
			if at := indexOf(keys, expression); at >= 0 {
				b.outputs[i] = &output{anchor: b.keys[at], key: at}
			}
		default:
			if _, plain := s.slotOf(s.from(), expression); !plain {
				continue
			}
			bound, err := s.anchor(b.core, expression)
			if err != nil {
				return err
			}
			b.outputs[i] = &output{anchor: bound}
		}
	}
	return nil
}

func (b *block) facts() *facts { return &b.known }

func (b *block) method(changed tableSet) (Strategy, string) {
	if b.opaque != "" {
		return "", b.opaque
	}
	strategy, obstacle := b.core.method(changed)
	if b.keys != nil {
		strategy = Keys
	}
	return strategy, obstacle
}

func (b *block) limitable(columns []int) bool {
	return !slices.ContainsFunc(columns, func(i int) bool { return b.outputs[i] == nil })
}

// keyColumns returns the columns that show group keys, and whether they show them all.
func (b *block) keyColumns() (columns []int, all bool) {
	var shown []int
	for i, out := range b.outputs {
		if b.keys != nil && out != nil && !slices.Contains(shown, out.key) {
			columns, shown = append(columns, i), append(shown, out.key)
		}
	}
	return columns, b.keys != nil && len(shown) == len(b.keys)
}

func (b *block) keyed(changed tableSet, columns []int) bool {
	if len(columns) == 0 || !b.limitable(columns) {
		return false
	}
	if b.keys != nil && !b.coreUnstable {
		return true
	}
	// The column must split every leaf that has changed or is unstable.
	return !slices.ContainsFunc(b.core.leaves, func(l *leaf) bool {
		unstable := l.facts().unstable != ""
		column, split := b.splitBy(columns, l)
		return (unstable || changed.touches(l)) && (!split || unstable && !l.keyed(changed, []int{column}))
	})
}

// splitBy returns the column of a leaf that equals the given result column in every row that the leaf's row affects.
func (b *block) splitBy(columns []int, l *leaf) (int, bool) {
	if out := b.outputs[columns[0]]; len(columns) == 1 && out.exact {
		for _, s := range b.core.reach(out.seeds[0]) {
			if s.leaf == l {
				return s.column, true
			}
		}
	}
	return 0, false
}

// named pins the names of a query's columns, which would otherwise follow the text of its expressions.
func (b *block) named(rows string) string {
	return fmt.Sprintf("SELECT * FROM (%s) AS t(%s)", rows, sqltext.Names(b.known.names()))
}

func (b *block) rows(e *evaluation, s state, filters []filter) (string, error) {
	var limits []limit
	var kept []filter
	for _, f := range filters {
		if b.limitable(f.columns) {
			limits = append(limits, limit{sqltext.Map(f.columns, func(i int) anchor { return b.outputs[i].anchor }), f.keys})
			continue
		}
		kept = append(kept, f)
		for i, column := range f.columns {
			if out := b.outputs[column]; out != nil && out.exact {
				limits = append(limits, limit{[]anchor{out.anchor}, f.keys.column(i)})
			}
		}
	}
	rows, err := b.core.fill(e, b.text, b.core.in(s, limits...))
	return applyFilters(b.named(rows), &b.known, kept), err
}

func (b *block) terms(e *evaluation) ([]string, error) {
	if b.keys == nil {
		terms, err := b.core.terms(e, b.text)
		return sqltext.Map(terms, func(t term) string { return engine.Weigh(b.named(t.rows), t.weight) }), err
	}
	terms, err := b.core.terms(e, b.keyText)
	if err != nil {
		return nil, err
	}
	keys, found, err := e.keySet(rowsOf(terms), len(b.keys))
	if !found {
		return nil, err
	}
	return recompute(func(s state) (string, error) {
		rows, err := b.core.fill(e, b.text, b.core.in(s, limit{b.keys, keys}))
		return b.named(rows), err
	})
}

func (b *block) affected(e *evaluation, columns []int) ([]string, error) {
	if b.keys != nil && !b.coreUnstable && b.limitable(columns) {
		terms, err := b.core.terms(e, b.keyText)
		wanted := sqltext.Map(columns, func(i int) string { return keyName(b.outputs[i].key) })
		return sqltext.Map(terms, func(t term) string { return sqltext.Project(t.rows, wanted) }), err
	}
	if b.known.unstable == "" {
		return e.changedValues(b, columns)
	}
	var all []string
	for _, l := range b.core.leaves {
		if e.changed.touches(l) {
			column, _ := b.splitBy(columns, l)
			values, err := l.affected(e, []int{column})
			if err != nil {
				return nil, err
			}
			all = append(all, values...)
		}
	}
	return all, nil
}
