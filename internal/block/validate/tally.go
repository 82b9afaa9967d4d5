package validate

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/report"
	"github.com/atlas/atlas/internal/block/rule"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
)

// Checker is a Validate block, as a diff sees it.
type Checker interface {
	// Checked names the table whose rows it checks.
	Checked() string
	// Tally judges the whole of the pinned input, and writes nothing.
	Tally(ctx context.Context, env *step.Env) ([]report.Check, error)
	// HeldBack counts the rows of a query of its quarantine by the checks that they failed, whatever the block's checks now are.
	HeldBack(ctx context.Context, session engine.Session, quarantine string) (map[string]int64, error)
}

func (t *task) Checked() string { return t.From }

func (t *task) Tally(ctx context.Context, env *step.Env) ([]report.Check, error) {
	v, err := t.judge.Whole(ctx, env)
	if err != nil {
		return nil, err
	}
	sums := []string{"count(*)"}
	for i := range t.Rules {
		sums = append(sums, "count(*) FILTER (WHERE "+failed(i)+")")
	}
	counts, err := engine.Integers(ctx, env.Session, fmt.Sprintf("SELECT %s FROM (%s) AS t", sqltext.List(sums), v.rows))
	if err != nil {
		return nil, err
	}
	checks := make([]report.Check, len(t.Rules))
	for i, r := range t.Rules {
		checks[i] = report.Check{Name: r.Name, Action: r.Outcome(), Outcome: report.Passed, Failed: counts[i+1]}
		if r.Exceeded(counts[i+1], counts[0]) {
			checks[i].Outcome = report.Failed
		} else if counts[i+1] > 0 {
			checks[i].Outcome = report.Flagged
		}
	}
	return checks, nil
}

func (t *task) HeldBack(ctx context.Context, session engine.Session, quarantine string) (map[string]int64, error) {
	counts := map[string]int64{}
	for _, r := range slices.DeleteFunc(slices.Clone(t.Rules), func(r rule.Rule) bool { return r.Action == rule.Warn }) {
		counts[r.Name] = 0
	}
	query := fmt.Sprintf("SELECT reason, count(*) FROM (SELECT unnest(%s) AS reason FROM (%s) AS t) AS t GROUP BY reason", reasons.Name, quarantine)
	err := session.Query(ctx, query, func(row []*string) (err error) {
		if row[0] != nil {
			counts[*row[0]], err = strconv.ParseInt(*row[1], 10, 64)
		}
		return err
	})
	return counts, err
}
