package delta

import (
	"encoding/json"
	"strconv"
	"strings"
	"sync"
)

// NumRecords returns the number of rows in the file, deleted ones included, if its statistics say.
func (f File) NumRecords() (int64, bool) {
	// Most writers put the count first, which saves parsing the bounds.
	if rest, ok := strings.CutPrefix(f.Stats, `{"numRecords":`); ok {
		if end := strings.IndexAny(rest, ",}"); end > 0 {
			if n, ok := parseCount(rest[:end]); ok {
				return n, true
			}
		}
	}
	return parseCount(string(jsonObject([]byte(f.Stats))["numRecords"]))
}

func parseCount(text string) (int64, bool) {
	n, err := strconv.ParseUint(text, 10, 63)
	return int64(n), err == nil
}

// fileStats is a file's statistics, by the stored name of each top-level column.
type fileStats struct {
	NumRecords json.RawMessage            `json:"numRecords"`
	MinValues  map[string]json.RawMessage `json:"minValues"`
	MaxValues  map[string]json.RawMessage `json:"maxValues"`
	NullCount  map[string]json.RawMessage `json:"nullCount"`
}

// statsCache holds parsed statistics by their text.
type statsCache struct {
	mu     sync.Mutex
	parsed map[string]*fileStats
}

// of parses statistics. Ones that make no sense say nothing.
func (c *statsCache) of(text string) *fileStats {
	if c == nil {
		c = &statsCache{}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	stats, ok := c.parsed[text]
	if !ok {
		if stats = new(fileStats); json.Unmarshal([]byte(text), stats) != nil {
			stats = new(fileStats)
		}
		if c.parsed == nil {
			c.parsed = map[string]*fileStats{}
		}
		c.parsed[text] = stats
	}
	return stats
}
