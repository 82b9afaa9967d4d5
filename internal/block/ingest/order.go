package ingest

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

// term is an ordering column, as an expression whose values survive a round trip through text.
type term struct {
	column, sql string
	schema.Type
}

// ordering says which of two changes is the later.
type ordering []term

func (r *run) ordering(delivered schema.Schema) (o ordering) {
	for _, name := range r.Changes.orderColumns() {
		f, _ := delivered.Find(name)
		t := term{column: name, sql: sqltext.Name(name), Type: f.Type}
		if timed(f.Type) {
			t.sql, t.Type = "epoch_us("+t.sql+")", schema.Of(schema.Long)
		} else if f.Type.Kind == schema.Binary {
			t.sql, t.Type = "hex("+t.sql+")", schema.Of(schema.String)
		}
		o = append(o, t)
	}
	return o
}

// counted reports an ordering by one whole number, whose highest value the position holds. The manifest holds that of any other.
func (o ordering) counted() bool { return len(o) == 1 && o[0].Integral() }

// latestFirst is for an ORDER BY. Among equal values, the later file and the later row win.
func (o ordering) latestFirst() string {
	return sqltext.List(append(sqltext.Map(o, func(t term) string { return t.sql + " DESC" }), engine.RowID+" DESC"))
}

// below is the condition that a change comes before the values or, with orEqual, not after them.
func (o ordering) below(d engine.Dialect, values []string, orEqual bool) string {
	if len(values) == 0 {
		return "FALSE"
	}
	condition := strconv.FormatBool(orEqual)
	for i := len(o) - 1; i >= 0; i-- {
		bound := fmt.Sprintf("CAST(%s AS %s)", sqltext.Text(values[i]), d.TypeName(o[i].Type))
		condition = fmt.Sprintf("(%[1]s < %[2]s OR %[1]s = %[2]s AND %[3]s)", o[i].sql, bound, condition)
	}
	return condition
}

// mark is the highest ordering value so far, in one of its two forms.
type mark struct {
	number int64
	values []string
}

// noMark is below every change.
var noMark = mark{number: math.MinInt64}

// applied returns the mark of the applied changes, and reports whether it is known.
func (r *run) appliedMark(o ordering) (mark, bool) {
	stored := r.out.Stored
	switch {
	case stored == nil || stored.Delivery.Files == 0:
		return noMark, true
	case stored.Definition != r.out.Next.Definition:
		return noMark, false
	case o.counted():
		return mark{number: stored.Delivery.Order}, true
	case r.applied == nil || r.applied.Definition != stored.Definition:
		return noMark, false
	}
	return mark{number: stored.Delivery.Order, values: r.applied.Highest}, true
}

// standing is how some changes compare with a mark.
type standing struct {
	// before counts those that come before it, and notAfter also those that equal it.
	before, notAfter int64
	highest          mark
}

// questions gathers aggregates, to be answered in one pass over some rows.
type questions struct {
	aggregates []string
	answers    []func(int64) error
}

func (q *questions) ask(aggregate string, answer func(int64) error) {
	q.aggregates, q.answers = append(q.aggregates, aggregate), append(q.answers, answer)
}

func (q *questions) count(condition string, answer func(int64) error) {
	q.ask("count(*) FILTER (WHERE "+condition+")", answer)
}

func into(n *int64) func(int64) error { return func(answer int64) error { *n = answer; return nil } }

func (q *questions) answer(ctx context.Context, s engine.Session, rows string) error {
	found, err := engine.Integers(ctx, s, fmt.Sprintf("SELECT %s FROM (%s) AS t", sqltext.List(q.aggregates), rows))
	for i := 0; err == nil && i < len(found); i++ {
		err = q.answers[i](found[i])
	}
	return err
}

// rank adds the questions that check the ordering values of at least one change, and place them against a mark.
func (r *run) rank(ctx context.Context, q *questions, rows string, o ordering, applied mark) *standing {
	s := &standing{highest: noMark}
	for i, t := range o {
		q.count(t.sql+" IS NULL", func(n int64) error {
			if n > 0 {
				return fault.Rejected.Errorf("table %s: %d delivered changes have no %s, so their order is unknown", r.Into.Name, n, t.column)
			}
			return nil
		})
		if t.Kind == schema.String {
			r.checkLengths(q, t, applied.values[min(i, len(applied.values)):])
		}
	}
	values := applied.values
	if o.counted() && applied.number != noMark.number {
		values = []string{strconv.FormatInt(applied.number, 10)}
	}
	q.count(o.below(r.env.Session, values, false), into(&s.before))
	q.count(o.below(r.env.Session, values, true), into(&s.notAfter))
	if o.counted() {
		q.ask("max("+o[0].sql+")", into(&s.highest.number))
		return s
	}
	q.ask("count(*)", func(int64) error {
		texts := sqltext.Map(o, func(t term) string { return "CAST(" + t.sql + " AS VARCHAR)" })
		top := fmt.Sprintf("SELECT * FROM (%s) AS t ORDER BY %s LIMIT 1", rows, o.latestFirst())
		last, err := engine.Sample(ctx, r.env.Session, fmt.Sprintf("SELECT %s FROM (%s) AS t", sqltext.List(texts), top), 1)
		if err == nil {
			s.highest = mark{values: sqltext.Map(last[0], func(text *string) string { return *text })}
		}
		return err
	})
	return s
}

// checkLengths refuses texts of several lengths, since 9 would then come after 10. applied may start with an earlier one.
func (r *run) checkLengths(q *questions, t term, applied []string) {
	var shortest int64
	q.ask("min(length("+t.sql+"))", into(&shortest))
	q.ask("max(length("+t.sql+"))", func(longest int64) error {
		if len(applied) > 0 {
			earlier := int64(utf8.RuneCountInString(applied[0]))
			shortest, longest = min(shortest, earlier), max(longest, earlier)
		}
		if shortest != longest {
			return fault.Rejected.Errorf("table %s: the values of %s have from %d to %d characters, and as texts 9 would come after 10: "+
				"declare the column as a number or a timestamp, or have it delivered with leading zeros", r.Into.Name, t.column, shortest, longest)
		}
		return nil
	})
}
