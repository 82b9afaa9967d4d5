package transform

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/table"
)

// A block may have a second statement, in a cluster's own SQL, which Atlas cannot parse and so runs whole.

const nativeRunsWhole = "changes cannot be derived from Spark SQL"

// runsNative reports whether that is the statement to run, even if the engine cannot.
func (t sqlTask) runsNative(env *step.Env) bool {
	return t.native != "" && (env.Session.Traits().Remote || t.query.SQL == "")
}

// wholeNative is whole, once the tables are defined. Where there are two statements, the other says what the columns are.
func (t sqlTask) wholeNative(ctx context.Context, env *step.Env, out *step.Output) (*table.Writer, string, error) {
	rows, err := env.Session.AdoptNative(ctx, t.native)
	if err != nil {
		return nil, "", fmt.Errorf("the SparkSQL for %s: %w", t.into.Name, err)
	}
	given, err := env.Session.Describe(ctx, rows)
	if err != nil {
		return nil, "", err
	}
	wanted := given
	if t.query.HasTree() {
		if wanted, err = env.Session.Describe(ctx, t.query.SQL); err != nil {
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
