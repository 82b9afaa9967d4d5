package spark_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
)

// spellings are patterns of values, in which # is any digit.
var spellings = []string{
	"#", "###", "-##", "0#", "##########", "-###################", "####################", "#.#", "#.###", "0.###", "-##.#0", "#.00", "#.################",
	"########.########", "#e-#", "#.##E+##", "#e#", "+#", "#,#", "#,###", "1 ###", ".#", "#.", "NaN", "true", "False", "t", "no", "", "abc", "n/a",
	"20##-0#-1#", "20##-02-2#", "####-01-01", "20##-01-1# 1#:3#:0#", "20##-01-1#T0#:00:00.###Z", "20##-01-1#T0#:00:00.#######", "20##-01-1#T0#:00:00+0#:30",
	"1#/0#/20##", "20##011#",
}

var columnTypes = []string{
	"", "", "", "", "VARCHAR", "BOOLEAN", "TINYINT", "INTEGER", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL(6,2)", "DATE", "TIMESTAMP", "TIMESTAMPTZ",
	"stored BIGINT", "stored DOUBLE", "stored FLOAT", "stored DECIMAL(38,3)", "stored TIMESTAMP", "stored TIMESTAMPTZ",
}

// randomFiles makes files whose two columns each mix a few spellings. ATLAS_SEED repeats them.
func randomFiles(t *testing.T, count int) []file {
	t.Helper()
	seed, err := strconv.ParseUint(os.Getenv("ATLAS_SEED"), 10, 64)
	if err != nil {
		seed = rand.Uint64()
	}
	t.Logf("ATLAS_SEED=%d", seed)
	r := rand.New(rand.NewPCG(seed, 0))
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	fill := func(pattern string) string {
		return strings.Map(func(c rune) rune {
			if c == '#' {
				return '0' + r.Int32N(10)
			}
			return c
		}, pattern)
	}
	files := make([]file, count)
	for i := range files {
		f := file{name: pick("f.csv", "f.csv", "f.jsonl"), column: pick(columnTypes...)}
		f.csv.DecimalMark = pick("", "", "", "", ".", ",")
		delimiter, quote := pick(",", ";", "\t"), pick(`"`, "")
		w, first := pick("abc", "abc", "#,#", pick(spellings...)), pick(spellings...)
		second := pick(first, first, "#", pick(spellings...))
		if f.name == "f.csv" {
			f.content = "w" + delimiter + "v\n"
		}
		for range 1 + r.IntN(8) {
			if v := fill(pick(first, second)); f.name == "f.csv" {
				f.content += fmt.Sprintf("%q%s%q\n", fill(w), delimiter, v)
			} else {
				f.content += fmt.Sprintf(`{"w":%q,"v":%s}`+"\n", fill(w), quote+v+quote)
			}
		}
		files[i] = f
	}
	return files
}
