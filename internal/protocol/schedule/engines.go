package schedule

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	// DuckDB names the embedded engine. Any other engine is named by its address.
	DuckDB = "duckdb"
	// EngineVariable holds values of --engine, with spaces between them.
	EngineVariable = "ATLAS_ENGINE"
	// TokenVariable holds the secret that is sent to Spark.
	TokenVariable = "ATLAS_SPARK_TOKEN"
)

// forOneBlock splits BLOCK=ENGINE. Both sides may have an equals sign of their own.
var forOneBlock = regexp.MustCompile(`^(.+?)=(` + DuckDB + `|` + sparkScheme + `.*)$`)

// Engines says which engine runs which block. The zero value gives them all to DuckDB.
type Engines struct {
	all string
	// ByBlock holds the exceptions.
	ByBlock map[string]string
}

// ParseEngines reads values of --engine, each ENGINE or BLOCK=ENGINE. Of two for the same thing, the later counts.
// An error repeats no value, since that may hold a secret.
func ParseEngines(values []string) (Engines, error) {
	e := Engines{ByBlock: map[string]string{}}
	for _, value := range values {
		if match := forOneBlock.FindStringSubmatch(value); match != nil && !strings.HasPrefix(value, sparkScheme) {
			value, e.ByBlock[match[1]] = match[2], match[2]
		} else {
			e.all = value
		}
		if _, err := ParseSparkAddress(value); err != nil && value != DuckDB {
			return Engines{}, err
		}
	}
	return e, nil
}

// Of returns the engine of a block.
func (e Engines) Of(block string) string { return cmp.Or(e.ByBlock[block], e.all, DuckDB) }

// MayUseCluster reports whether values of --engine give a block to a cluster, or leave it to EngineVariable.
func MayUseCluster(values []string, block string) bool {
	e, err := ParseEngines(values)
	return err == nil && cmp.Or(e.ByBlock[block], e.all) != DuckDB
}

// Over fills in what e leaves open from a weaker choice. An engine for all blocks leaves nothing open.
func (e Engines) Over(weaker Engines) Engines {
	if e.all != "" {
		return e
	}
	merged := Engines{all: weaker.all, ByBlock: map[string]string{}}
	maps.Copy(merged.ByBlock, weaker.ByBlock)
	maps.Copy(merged.ByBlock, e.ByBlock)
	return merged
}

// Values spells the choice as values of --engine.
func (e Engines) Values() []string {
	if e.all == "" && len(e.ByBlock) == 0 {
		return nil
	}
	values := []string{e.Of("")}
	for _, block := range slices.Sorted(maps.Keys(e.ByBlock)) {
		values = append(values, block+"="+e.ByBlock[block])
	}
	return values
}

// Clusters lists the addresses among the engines.
func (e Engines) Clusters() []string {
	names := append(slices.Collect(maps.Values(e.ByBlock)), e.Of(""))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == DuckDB })
}
