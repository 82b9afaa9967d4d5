package delta

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
)

// KeySet is a set of values of one column, against which files can be ruled out.
type KeySet struct {
	column schema.Field
	// keys are sort keys, in order.
	keys       []string
	hasNull    bool
	everything bool
	// between is set if every value from the first key to the last is in the set.
	between bool
}

// NewKeySet takes values as DuckDB's CAST(x AS VARCHAR) spells them in UTC.
// If one cannot be parsed, or the type cannot be compared, the set matches every file.
func NewKeySet(column schema.Field, values []string, hasNull bool) *KeySet {
	set := &KeySet{column: column, hasNull: hasNull, keys: make([]string, len(values))}
	for i, value := range values {
		var ok bool
		if set.keys[i], ok = sortKey(column.Type, value); !ok {
			return &KeySet{everything: true, keys: set.keys}
		}
	}
	slices.Sort(set.keys)
	set.keys = slices.Compact(set.keys)
	return set
}

// Len is about how many values were given.
func (k *KeySet) Len() int { return len(k.keys) }

// Range returns the set of all values from the least of this one's to the greatest. A NULL is a bound that is not known.
func (k *KeySet) Range() *KeySet {
	return &KeySet{column: k.column, keys: k.keys, between: true, everything: k.everything || k.hasNull}
}

// MayContain returns false only if no row of the file has one of the keys.
func (s *Snapshot) MayContain(f File, keys *KeySet) bool {
	if keys.everything {
		return true
	}
	if len(keys.keys) == 0 && !keys.hasNull {
		return false
	}
	field, ok := s.Schema.Find(keys.column.Name)
	if !ok || field.Type.Nested() || !sameOrder(field.Type, keys.column.Type) {
		return true
	}
	if s.partitionedBy(field.Name) {
		value, null := s.Partition(f, field.Name)
		if null {
			// An empty string is stored as NULL.
			return keys.hasNull || field.Type.Kind == schema.String && keys.keys[0] == ""
		}
		key, ok := sortKey(field.Type, value)
		at, found := slices.BinarySearch(keys.keys, key)
		return found || keys.between && at > 0 && at < len(keys.keys) || !ok && len(keys.keys) > 0
	}
	stats, name := s.stats.of(f.Stats), s.storedName(field)
	records, counted := parseCount(string(stats.NumRecords))
	nulls, nullsCounted := parseCount(string(stats.NullCount[name]))
	switch {
	case counted && records == 0:
		return false
	case keys.hasNull && (!nullsCounted || nulls > 0):
		return true
	case counted && nullsCounted && nulls == records:
		return false
	}
	return keys.within(field.Type, stats.MinValues[name], stats.MaxValues[name])
}

// Overlap returns how many of the files have, in a column, a range that some one value lies strictly within.
func (s *Snapshot) Overlap(files []File, field schema.Field) (most int) {
	var lows, highs []string
	for _, f := range files {
		stats, name := s.stats.of(f.Stats), s.storedName(field)
		low, hasLow := boundKey(field.Type, stats.MinValues[name], false)
		// As a lower bound, it is not moved outwards.
		high, hasHigh := boundKey(field.Type, stats.MaxValues[name], false)
		if hasLow && hasHigh && low < high {
			lows, highs = append(lows, low), append(highs, high)
		}
	}
	slices.Sort(lows)
	slices.Sort(highs)
	ended := 0
	for begun, low := range lows {
		for highs[ended] <= low {
			ended++
		}
		most = max(most, begun+1-ended)
	}
	return most
}

// within reports whether a key may lie between two bounds, either of which may be missing.
func (k *KeySet) within(t schema.Type, low, high json.RawMessage) bool {
	first := 0
	if bound, ok := boundKey(t, low, false); ok {
		first, _ = slices.BinarySearch(k.keys, bound)
	}
	if first == len(k.keys) {
		return false
	}
	if k.between {
		first = 0
	}
	bound, ok := boundKey(t, high, true)
	return !ok || k.keys[first] <= bound
}

// boundKey returns the sort key of a bound in statistics, moved outwards by as much as a writer may have cut from it.
func boundKey(t schema.Type, raw json.RawMessage, upper bool) (string, bool) {
	if raw == nil || string(raw) == "null" {
		return "", false
	}
	text := jsonText(raw)
	switch t.Kind {
	case schema.Float, schema.Double:
		// Writers disagree on NaN, and on how many digits to keep.
		return "", false
	case schema.Decimal:
		return decimalBoundKey(t, text, upper)
	case schema.Timestamp, schema.TimestampNTZ:
		micros, ok := parseMicros(text)
		if upper {
			micros += 999
		}
		return intKey(micros), ok
	case schema.String:
		if upper {
			text = cutMaximum(text)
		}
		return text, raw[0] == '"'
	default:
		return sortKey(t, text)
	}
}

// cutMaximum returns a key above every string that a writer may have cut down to text. Writers mark the cut with
// a high character, which is not always high enough, or with none, and may leave half a character as "?".
func cutMaximum(text string) string {
	return strings.TrimRight(text, "\uFFFD\U0010FFFF\x7F?") + "\xFF"
}
