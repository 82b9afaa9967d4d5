package position

import (
	"iter"
	"maps"
	"slices"
	"strings"
)

// Claim is a value of a table's slice column that a pipeline owns.
type Claim struct {
	Pipeline, Value string
}

// Txn is the id of the transaction that is 1 while the claim holds.
func (c Claim) Txn() string { return prefix(c.Pipeline) + "slice/" + c.Value }

// Claims lists the slice values that pipelines own in a table.
func Claims(txns map[string]int64) (claims []Claim) {
	for pipeline, value := range holding(txns, "slice") {
		claims = append(claims, Claim{pipeline, value})
	}
	return claims
}

// Owner is a pipeline that writes a table outside its lake, and the URI of that lake.
type Owner struct {
	Pipeline, Lake string
}

// Txn is the id of the transaction that is 1 while the lake owns the table.
func (o Owner) Txn() string { return prefix(o.Pipeline) + "lake/" + o.Lake }

// Owners lists the lakes that write a table.
func Owners(txns map[string]int64) (owners []Owner) {
	for pipeline, lake := range holding(txns, "lake") {
		owners = append(owners, Owner{pipeline, lake})
	}
	return owners
}

// NamesLake reports whether a pipeline's position has ever named a lake, which those of the first release do not.
func NamesLake(txns map[string]int64, pipeline string) bool {
	return hasPrefix(txns, Owner{Pipeline: pipeline}.Txn())
}

// NamesSlice reports whether a pipeline has ever claimed a slice.
func NamesSlice(txns map[string]int64, pipeline string) bool {
	return hasPrefix(txns, Claim{Pipeline: pipeline}.Txn())
}

func hasPrefix(txns map[string]int64, start string) bool {
	for id := range txns {
		if strings.HasPrefix(id, start) {
			return true
		}
	}
	return false
}

// holding yields the pipeline and the value of each transaction of a field that is 1.
func holding(txns map[string]int64, field string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, id := range slices.Sorted(maps.Keys(txns)) {
			parts := strings.SplitN(id, "/", 5)
			if len(parts) == 5 && txns[id] == 1 && strings.HasPrefix(id, prefix(parts[2])+field+"/") && !yield(parts[2], parts[4]) {
				return
			}
		}
	}
}

// Writers returns the pipelines that have a position in a table, and the last version that any of them wrote.
func Writers(txns map[string]int64) (pipelines []string, last int64) {
	for id, version := range txns {
		if match := anyFormat.FindStringSubmatch(id); match != nil && id == CommitTxn(match[2]) {
			pipelines, last = append(pipelines, match[2]), max(last, version)
		}
	}
	slices.Sort(pipelines)
	return pipelines, last
}

// VersionsRead yields the input and the version of everything that any pipeline's position in a table names.
func VersionsRead(txns map[string]int64) iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		for id, version := range txns {
			parts := strings.SplitN(id, "/", 5)
			if len(parts) == 5 && version != retired && strings.HasPrefix(id, prefix(parts[2])+"version/") && !yield(parts[4], version) {
				return
			}
		}
	}
}

// EverRead reports whether any pipeline's position in a table names an input, or once did.
func EverRead(txns map[string]int64, input string) bool {
	writers, _ := Writers(txns)
	return slices.ContainsFunc(writers, func(pipeline string) bool {
		_, ok := txns[prefix(pipeline)+"version/"+input]
		return ok
	})
}
