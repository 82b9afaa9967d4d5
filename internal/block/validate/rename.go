package validate

import (
	"context"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/rule"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/incremental"
)

func definition(from string, rules []rule.Rule) []string {
	return append([]string{"validate"}, rule.Fingerprint(from, rules)...)
}

// formerly respells the block's definition. A check that is named after the table it refers to changes its name with it,
// which counts as no change only if anyNames is set: the quarantine's rows hold those names.
func (t *task) formerly(anyNames bool) step.Respell {
	return func(ctx context.Context, parser engine.Parser, renamed step.Renamed) []string {
		rules := slices.Clone(t.Rules)
		for i, r := range rules {
			if r.Condition == nil {
				continue
			}
			c := *r.Condition
			rules[i].Condition = &c
			switch c.Kind {
			case rule.References:
				named := r.Name == c.ReferenceName()
				if c.Table = renamed.Was(c.Table); named && anyNames {
					rules[i].Name = c.ReferenceName()
				}
			case rule.Predicate:
				was, ok := formerPredicate(ctx, parser, c.Values[0], t.From, renamed)
				if !ok {
					return nil
				}
				c.Values = []string{was}
			default:
			}
		}
		return definition(renamed.Was(t.From), rules)
	}
}

func formerPredicate(ctx context.Context, parser engine.Parser, predicate, from string, renamed step.Renamed) (string, bool) {
	const before, after = "SELECT (\n", "\n) AS good FROM "
	query, err := incremental.Parse(ctx, parser, before+predicate+after+sqltext.Table(from), nil)
	if err != nil {
		return "", false
	}
	was, ok := query.Formerly(renamed)
	return was[len(before):strings.LastIndex(was, after)], ok
}
