package step

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

// CheckDated turns a finding of Equal into Different if rows hold the times that the first release gave to commits
// in GCS. Computing the rows again does not show that, since it keeps stored times. Only columns of dates and times count.
func (e *Env) CheckDated(ctx context.Context, f Finding, rows string, columns schema.Schema, remedy string) (Finding, error) {
	var early []string
	for _, c := range columns {
		if slices.Contains([]schema.Kind{schema.Date, schema.Timestamp, schema.TimestampNTZ}, c.Type.Kind) {
			early = append(early, fmt.Sprintf("year(%s) <= 1970", sqltext.Name(c.Name)))
		}
	}
	if f.Verdict != Equal || len(early) == 0 {
		return f, nil
	}
	count, err := engine.Count(ctx, e.Session, fmt.Sprintf("SELECT * FROM (%s) AS t WHERE %s", rows, strings.Join(early, " OR ")))
	if count > 0 {
		f.Verdict = Different
		f.Reason = fmt.Sprintf("%s dated 1970 or earlier, because an earlier release did not know the times of commits in GCS: %s",
			english.Plural(int(count), "row is", "rows are"), remedy)
	}
	return f, err
}
