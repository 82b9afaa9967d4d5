// Package sparksql translates DuckDB's SQL into Spark SQL that gives the same rows.
//
// It works from the plan that DuckDB binds, before any optimiser runs. There, names are resolved, shorthands
// are expanded, subqueries are joins, and every value has a type and every conversion is written out.
// Each operator, function and cast is translated from a list of those whose meaning can be kept.
// Anything else is refused.
package sparksql

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/bound"
)

// Settings are those of the Spark session on which a translation's meaning depends.
var Settings = map[string]string{
	"spark.sql.ansi.enabled":                         "true",
	"spark.sql.session.timeZone":                     "UTC",
	"spark.sql.timestampType":                        "TIMESTAMP_LTZ",
	"spark.sql.datetime.java8API.enabled":            "true",
	"spark.sql.legacy.timeParserPolicy":              "CORRECTED",
	"spark.sql.decimalOperations.allowPrecisionLoss": "false",
	"spark.sql.caseSensitive":                        "false",
	"spark.sql.variable.substitute":                  "false",
	"spark.sql.parser.escapedStringLiterals":         "false",
	"spark.sql.parser.quotedRegexColumnNames":        "false",
	"spark.sql.mapKeyDedupPolicy":                    "EXCEPTION",
	"spark.sql.crossJoin.enabled":                    "true",
	// Spark resolves about one level of nesting in each pass.
	"spark.sql.analyzer.maxIterations": "2000",
}

// Catalog knows what Spark holds.
type Catalog interface {
	// Table returns the name of a Spark view with the columns of a table of the shadow, in order.
	// It returns "" for a table that it does not know.
	Table(ctx context.Context, name string) (string, error)
	// Evaluate returns the name of a view of the query's rows that gives the same ones each time.
	Evaluate(ctx context.Context, query *Query) (string, error)
}

// Query is a translated query.
type Query struct {
	with string
	rows relation
}

// Translate binds a query in the shadow, a DuckDB session whose tables stand for the catalog's.
// The error wraps engine.ErrUnsupported if the query is valid but cannot be translated.
func Translate(ctx context.Context, shadow engine.Session, catalog Catalog, query string) (_ *Query, err error) {
	plan, err := bind(ctx, shadow, query)
	if err != nil {
		return nil, err
	}
	defer func() {
		switch stopped := recover().(type) {
		case nil:
		case stop:
			err = stopped.error
		default:
			// A plan of a shape that is not foreseen must not end the process.
			err = unsupported("a query whose plan cannot be read (%v)", stopped)
		}
	}()
	t := &translator{ctx: ctx, shadow: shadow, catalog: catalog, ctes: map[uint64]cte{}}
	return t.query(t.relation(plan)), nil
}

func bind(ctx context.Context, shadow engine.Session, query string) (*bound.Operator, error) {
	var text string
	err := shadow.Query(ctx, bound.Query(query), func(row []*string) error {
		text = *row[0]
		return nil
	})
	if err != nil {
		return nil, err
	}
	plan, err := bound.Decode(text)
	if err != nil {
		// DuckDB has the better words for a query that is wrong on any engine.
		if _, err := shadow.Describe(ctx, query); err != nil {
			return nil, err
		}
		return nil, unsupported("a query whose plan DuckDB cannot print, such as one that reads a file or has WITH ORDINALITY (%v)", err)
	}
	return plan, nil
}

// Types returns the types of the query's columns.
func (q *Query) Types() []schema.Type {
	return sqltext.Map(q.rows.columns, func(v value) schema.Type { return v.typ })
}

// Ordered reports whether the query's rows have an order.
func (q *Query) Ordered() bool { return len(q.rows.order) > 0 }

// SQL returns the query with names for its columns. If it is ordered, the columns at the positions
// in first are sorted by before its own keys.
func (q *Query) SQL(names []string, first ...int) string {
	items := make([]string, len(names))
	for i, name := range names {
		items[i] = q.rows.columns[i].sql + " AS " + Name(name)
	}
	text := q.rows.selecting(items)
	if q.Ordered() {
		// Under their own names, the result's columns could hide the keys.
		inner := q.rows.selecting(append(sqltext.Map(q.rows.columns, value.text), "1")) +
			orderClause(append(sqltext.Map(first, func(i int) sortKey { return sortKey{value: q.rows.columns[i]} }), q.rows.order...))
		quoted := sqltext.List(sqltext.Map(names, Name))
		text = fmt.Sprintf("SELECT %[1]s FROM (%[2]s) AS t(%[1]s, %[3]sone)", quoted, inner, schema.Reserved)
	}
	return q.with + text
}

type translator struct {
	ctx     context.Context
	shadow  engine.Session
	catalog Catalog
	names   int
	with    []string
	ctes    map[uint64]cte
	// unstable counts the constructs met so far that may give other rows when evaluated again.
	unstable int
}

func (t *translator) query(r relation) *Query {
	if len(r.order) > 0 {
		r = t.plain(r)
	}
	q := &Query{rows: r}
	for _, c := range r.columns {
		TypeName(c.typ)
	}
	if len(t.with) > 0 {
		q.with = "WITH " + strings.Join(t.with, ",\n") + "\n"
	}
	return q
}

// name returns a name that nothing else in the query has, so that no column needs a qualifier.
func (t *translator) name(prefix string) string {
	t.names++
	return fmt.Sprintf("%s%d", prefix, t.names)
}

// stop is the panic that carries an error from deep in a plan to Translate.
type stop struct{ error }

func check(err error) {
	if err != nil {
		panic(stop{err})
	}
}

func unsupported(format string, arguments ...any) error {
	return fmt.Errorf("%w: Spark has no exact equivalent of %s", engine.ErrUnsupported, fmt.Sprintf(format, arguments...))
}

// refusal is what to panic with at a construct that cannot be translated.
func refusal(format string, arguments ...any) stop { return stop{unsupported(format, arguments...)} }

// decode reads a part of a plan whose shape depends on its context.
func decode[T any](data json.RawMessage) T {
	var decoded T
	if len(data) > 0 {
		if err := json.Unmarshal(data, &decoded); err != nil {
			check(errors.Join(unsupported("a query whose plan cannot be read"), err))
		}
	}
	return decoded
}
