package delta

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Table properties.
const (
	appendOnlyProperty         = "delta.appendOnly"
	checkpointIntervalProperty = "delta.checkpointInterval"
	columnMappingProperty      = "delta.columnMapping.mode"
	constraintPrefix           = "delta.constraints."
	deletionVectorsProperty    = "delta.enableDeletionVectors"
	feedProperty               = "delta.enableChangeDataFeed"
	fileRetentionProperty      = "delta.deletedFileRetentionDuration"
	inCommitProperty           = "delta.enableInCommitTimestamps"
	logCleanupProperty         = "delta.enableExpiredLogCleanup"
	parquetVersionProperty     = "delta.parquet.format.version"
	logRetentionProperty       = "delta.logRetentionDuration"
)

const (
	day                       = 24 * time.Hour
	defaultFileRetention      = 7 * day
	defaultLogRetention       = 30 * day
	defaultCheckpointInterval = 10
)

var intervalUnits = map[string]time.Duration{
	"nanosecond": time.Nanosecond, "microsecond": time.Microsecond, "millisecond": time.Millisecond,
	"second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": day, "week": 7 * day,
}

func (m Metadata) enabled(property string) bool {
	return strings.EqualFold(m.Configuration[property], "true")
}

var secondParquetVersion = regexp.MustCompile(`^2\.\d+\.\d+$`)

// PlainParquet reports whether the table asks for Parquet 1.0 by name. The property is about pages, and those that Atlas
// writes are always of version 1. Whoever sets it has an old reader in mind, which may lack the later encodings too.
func (m Metadata) PlainParquet() (bool, error) {
	version, set := m.Configuration[parquetVersionProperty]
	if set && version != "1.0.0" && !secondParquetVersion.MatchString(version) {
		return false, fmt.Errorf(`property %s is %q, but must be "1.0.0" or like "2.12.0"`, parquetVersionProperty, version)
	}
	return version == "1.0.0", nil
}

func (m Metadata) checkpointInterval() int64 {
	if n, err := strconv.ParseInt(m.Configuration[checkpointIntervalProperty], 10, 64); err == nil && n > 0 {
		return n
	}
	return defaultCheckpointInterval
}

// duration reads a property such as "interval 1 week 2 days".
func (m Metadata) duration(property string, fallback time.Duration) (time.Duration, error) {
	text, ok := m.Configuration[property]
	if !ok {
		return fallback, nil
	}
	invalid := fmt.Errorf(`property %s is %q, but must be like "interval 7 days", in weeks or smaller units`, property, text)
	words := strings.Fields(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "interval"))
	if len(words) == 0 || len(words)%2 != 0 {
		return 0, invalid
	}
	var total time.Duration
	for ; len(words) > 0; words = words[2:] {
		n, err := strconv.ParseUint(words[0], 10, 63)
		unit := intervalUnits[strings.TrimSuffix(words[1], "s")]
		if err != nil || unit == 0 {
			return 0, invalid
		}
		// Centuries, which some tables use to mean "for ever", stop at the longest duration.
		total += min(time.Duration(n), (math.MaxInt64-total)/unit) * unit
	}
	return total, nil
}
