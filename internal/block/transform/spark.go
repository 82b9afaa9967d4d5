package transform

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/incremental"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/pipeline"
)

const sparkRunsWhole = "changes cannot be derived from Spark SQL"

// sparkVolatile matches what makes Spark SQL read the clock, randomness or a file. A match in a string does no harm.
var sparkVolatile = regexp.MustCompile(`(?i)\b(?:(current_date|current_time|current_timestamp|localtimestamp|tablesample)\b|` +
	`(now|curdate|rand|randn|random|randstr|uniform|uuid|shuffle|monotonically_increasing_id|reflect|try_reflect|java_method)\s*\(|` +
	`(unix_timestamp)\s*\(\s*\)|(parquet|csv|json|orc|text|avro|delta)\s*\.\s*` + "`)")

// NewSparkSQL is NewSQL for a block that has a statement in Spark's SQL, and perhaps one in DuckDB's.
func NewSparkSQL(ctx context.Context, parser engine.Parser, statement, spark string, from []string, into pipeline.Table) (step.Task, error) {
	query := &incremental.Query{Tables: slices.Compact(slices.Sorted(slices.Values(from)))}
	if strings.TrimSpace(statement) != "" {
		var err error
		if query, err = incremental.Parse(ctx, parser, statement, from); err != nil {
			return nil, fmt.Errorf("the SQL for %s: %w", into.Name, err)
		}
	} else if len(from) == 0 {
		return nil, errors.New("the tables that SparkSQL reads cannot be found by parsing: list them in From")
	}
	if match := sparkVolatile.FindStringSubmatch(spark); match != nil && query.Volatile == "" {
		query.Volatile = "the Spark SQL uses " + strings.Join(match[1:], "")
	}
	return sqlTask{query: step.Query{Query: query}, into: into, spark: spark}, nil
}

// usesSpark reports whether the statement to run is the one in Spark's SQL, even if the engine is not Spark.
func (t sqlTask) usesSpark(env *step.Env) bool {
	_, remote := env.Session.(engine.Remote)
	return t.spark != "" && (remote || t.query.SQL == "")
}

// wholeOnSpark is whole, once the tables are defined. Where there are two statements, DuckDB's says what the columns are.
func (t sqlTask) wholeOnSpark(ctx context.Context, env *step.Env, out *step.Output) (*table.Writer, string, error) {
	remote, ok := env.Session.(engine.Remote)
	if !ok {
		return nil, "", step.ErrNeedsCluster
	}
	rows, err := remote.AdoptNative(ctx, t.spark)
	if err != nil {
		return nil, "", fmt.Errorf("the SparkSQL for %s: %w", t.into.Name, err)
	}
	given, err := remote.Describe(ctx, rows)
	if err != nil {
		return nil, "", err
	}
	wanted := given
	if t.query.HasTree() {
		if wanted, err = remote.Describe(ctx, t.query.SQL); err != nil {
			return nil, "", fault.Usage.Errorf("the SQL does not fit the tables: %w", err)
		}
	}
	if !slices.EqualFunc(namesOf(given), namesOf(wanted), strings.EqualFold) {
		return nil, "", fault.Usage.Errorf("table %s: SparkSQL gives the columns %q and SQL gives %q: make them the same", t.into.Name, namesOf(given), namesOf(wanted))
	}
	w, err := writerFor(out, wanted)
	if err != nil {
		return nil, "", err
	}
	return w, w.Conform(rows, given), nil
}

func namesOf(columns []engine.Column) []string {
	return sqltext.Map(columns, func(c engine.Column) string { return c.Name })
}

func (t sqlTask) planOnSpark(ctx context.Context, env *step.Env, out *step.Output, schemas map[string]schema.Schema) (step.Forecast, error) {
	f := step.Forecast{Next: &out.Decision, Reason: step.Unchecked}
	remote, ok := env.Session.(engine.Remote)
	if !ok {
		return step.Forecast{}, step.ErrNeedsCluster
	}
	if !step.Known(schemas, t.query.Tables) {
		return f, nil
	}
	f.Strategy, f.Reason = step.Reconcile, sparkRunsWhole
	if err := t.query.DefineEmpty(ctx, env, schemas); err != nil {
		return f, err
	}
	w, rows, err := t.wholeOnSpark(ctx, env, out)
	if err != nil {
		return f, err
	}
	f.Outputs = map[string]schema.Schema{t.into.Name: w.Columns()}
	return f, remote.Check(ctx, rows)
}
