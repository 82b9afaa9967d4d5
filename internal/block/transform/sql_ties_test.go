package transform_test

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

var orderedLimit = regexp.MustCompile(`(?is)^(.*\bORDER BY\b.*)\bLIMIT\s+(\d+)$`)

// differenceUpToTies is answer.difference for a query that may end in ORDER BY and LIMIT.
// Of the rows that tie at the limit, any may be chosen.
func (o oracle) differenceUpToTies(query string, got []string) string {
	o.tb.Helper()
	want := o.ask(query)
	difference, parts := want.difference(got), orderedLimit.FindStringSubmatch(query)
	if difference == "" || parts == nil || len(got) != len(want.lines) || parts[2] != strconv.Itoa(len(got)) {
		return difference
	}
	// The two orders differ only within each run of ties, where one is the reverse of the other.
	// So they have had the same rows wherever such a run ends, and nowhere inside one whose rows differ.
	ascending, descending := parts[1], parts[1]
	for column := range want.floats {
		ascending += fmt.Sprintf(", %d ASC NULLS LAST", column+1)
		descending += fmt.Sprintf(", %d DESC NULLS FIRST", column+1)
	}
	up, down := o.ask(ascending).lines, o.ask(descending).lines
	ends := func(n int) bool {
		missing, _ := want.unmatched(up[:n], down[:n])
		return len(missing) == 0
	}
	from, to := len(got), len(got)
	for !ends(from) {
		from--
	}
	for !ends(to) {
		to++
	}
	missing, chosen := want.unmatched(up[:from], got)
	_, extra := want.unmatched(up[from:to], chosen)
	return describe(missing, extra)
}

func TestOracleAllowsAnyChoiceAmongTies(t *testing.T) {
	const query = "SELECT name FROM (VALUES (1, 'z'), (2, 'b'), (2, 'c'), (2, 'd'), (3, 'a')) t(place, name) ORDER BY place LIMIT 3"
	o := newOracle(t)
	for _, right := range [][]string{{"z", "b", "c"}, {"z", "b", "d"}, {"d", "c", "z"}} {
		require.Empty(t, o.differenceUpToTies(query, right))
	}
	for _, wrong := range [][]string{{"b", "c", "d"}, {"z", "b", "a"}, {"z", "b", "b"}, {"z", "b"}, {"z", "b", "c", "d"}} {
		require.NotEmpty(t, o.differenceUpToTies(query, wrong), wrong)
	}
}
