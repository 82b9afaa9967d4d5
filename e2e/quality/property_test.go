package quality

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

func TestCDCEqualsBatch(t *testing.T) {
	t.Parallel()
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			if t.Parallel(); seed >= 2 {
				testenv.Slow(t)
			}
			followRandomEdits(t, seed)
		})
	}
}

// null stands for NULL in a model.
const null = -9

// model is the rows of raw and the values of codes, and what the checks should make of them.
type model struct {
	rows, published map[int]int
	codes           []int
}

func spell(n int) string { return strings.Replace(strconv.Itoa(n), strconv.Itoa(null), "NULL", 1) }

// judge returns the rows of good and of its quarantine.
func (m *model) judge(keepLastGood bool) (published, quarantined []string) {
	uses, next := map[int]int{}, map[int]int{}
	for _, n := range m.rows {
		uses[n]++
	}
	for id, n := range m.rows {
		var reasons []string
		for i, fails := range []bool{n <= 0, n != null && uses[n] > 1, n != null && !slices.Contains(m.codes, n), n == 7} {
			if fails {
				reasons = append(reasons, []string{"positive", "unique", "reference", "not seven"}[i])
			}
		}
		if len(reasons) == 0 {
			next[id] = n
			continue
		}
		quarantined = append(quarantined, fmt.Sprintf("%d|%s|[%s]", id, spell(n), strings.Join(reasons, ", ")))
		if last, ok := m.published[id]; ok && keepLastGood && slices.Contains(reasons, "unique") {
			next[id] = last
		}
	}
	m.published = next
	for id, n := range next {
		published = append(published, fmt.Sprintf("%d|%d", id, n))
	}
	return published, quarantined
}

// followRandomEdits holds both modes against a model. Odd seeds keep the last good row.
func followRandomEdits(t *testing.T, seed uint64) {
	random, keepLastGood := rand.New(rand.NewPCG(seed, 1)), seed%2 == 1
	unique := check.Unique("n").Named("unique")
	if keepLastGood {
		unique = unique.KeepLastGood()
	}
	block := gate(positive, unique, check.References("n", codes.Name, "code").Named("reference"), notSeven, check.Range("n", 0, 5).Warn())
	block.Into.DeletionVectors = seed%4 >= 2
	l := harness.Of(t, block)
	o := schedule.Options{AllowShrink: []string{good}}
	m := model{rows: map[int]int{}}
	value := func() int {
		if n := random.IntN(14) - 1; n < 12 {
			return n
		}
		return null
	}
	const rounds = 6
	for round := range rounds {
		if round == 0 || random.IntN(4) > 0 {
			for range 6 {
				delete(m.rows, random.IntN(30))
				m.rows[random.IntN(12)] = value()
			}
			var rows []string
			for _, id := range slices.Sorted(maps.Keys(m.rows)) {
				rows = append(rows, fmt.Sprintf("(%d, %s)", id, spell(m.rows[id])))
			}
			put(l, strings.Join(rows, ", "))
		}
		if round == 0 || random.IntN(2) > 0 {
			var values []string
			for m.codes = nil; len(m.codes) < 20; {
				n := value()
				m.codes, values = append(m.codes, n), append(values, spell(n))
			}
			l.Put(codes, "SELECT unnest(["+strings.Join(values, ", ")+"]) AS code")
		}
		result := l.Must(o).Block(good)
		if round > 0 {
			require.NotEqual(t, step.Reconcile, result.Strategy, result.Reason)
		}
		published, quarantined := m.judge(keepLastGood)
		require.ElementsMatch(t, published, l.Rows(good), "round %d", round)
		require.ElementsMatch(t, quarantined, l.Rows(held), "round %d", round)
	}
	before := [][]string{l.Rows(good), l.Rows(held)}
	o.Batch = true
	l.Must(o)
	require.Equal(t, before, [][]string{l.Rows(good), l.Rows(held)})
}
