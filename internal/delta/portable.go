package delta

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/parallel"
	"github.com/atlas/atlas/internal/base/parquet"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/store"
)

// This file finds what Atlas can read in a table and other engines cannot.

// CheckPartition refuses a date or a time outside the years that the protocol's four digits spell, such as infinity.
func CheckPartition(f schema.Field, value string) error {
	if k := f.Type.Kind; k != schema.Date && k != schema.Timestamp && k != schema.TimestampNTZ {
		return nil
	}
	day, _, _ := strings.Cut(strings.Replace(value, "T", " ", 1), " ")
	if parsed, err := time.Parse(time.DateOnly, day); err == nil && parsed.Year() > 0 && !strings.Contains(value, "BC") {
		return nil
	}
	return fmt.Errorf("the partition column %q has the value %q, with which other engines cannot open a table: "+
		"keep it within the years 1 to 9999, make it NULL, or partition by another column", f.Name, value)
}

// CheckPartitions is CheckPartition for every file.
func (s *Snapshot) CheckPartitions() error {
	for _, column := range s.Metadata.PartitionColumns {
		field, _ := s.Schema.Find(column)
		for _, f := range s.Files {
			if value, null := s.Partition(f, column); !null {
				if err := CheckPartition(field, value); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// CheckNames complains of the columns and members whose names Spark accepts only with column mapping.
// It leaves out those that an earlier snapshot, which may be nil, had too.
func (s *Snapshot) CheckNames(earlier *Snapshot) error {
	names := s.namesSparkRefuses()
	if earlier != nil {
		names = without(names, earlier.namesSparkRefuses())
	}
	if len(names) == 0 {
		return nil
	}
	return fmt.Errorf("Spark can read the table, but cannot change its definition, since a name has a space or one of ,;{}()=: rename %s "+ //nolint:staticcheck // a name
		"with AS in SQL, or in an Ingest by declaring a Column with the delivered name in Formerly", strings.Join(names, ", "))
}

func (s *Snapshot) namesSparkRefuses() (quoted []string) {
	for path, f := range allFields(s.Schema) {
		if strings.ContainsAny(f.Name, " ,;{}()\n\t=") && s.ColumnMapping() == "none" {
			quoted = append(quoted, strconv.Quote(path))
		}
	}
	return quoted
}

// Overflowing returns the paths of the data files for which parquet.Footer.MayOverflow holds. The first release wrote such files.
func (t *Table) Overflowing(ctx context.Context, s *Snapshot) ([]string, error) {
	paths, err := parallel.Map(ctx, parallel.Requests, s.Files, func(ctx context.Context, f File) (string, error) {
		if !slices.ContainsFunc(s.Schema, func(column schema.Field) bool { return s.maySpan32Bits(f, column) }) {
			return "", nil
		}
		ending, err := store.OpenEnding(ctx, t.store, f.Path)
		if err != nil {
			return "", err
		}
		footer, err := parquet.ReadFooter(ending, ending.Size)
		if err != nil {
			return "", fmt.Errorf("%s: %w", f.Path, err)
		}
		if !footer.MayOverflow() {
			return "", nil
		}
		return f.Path, nil
	})
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" }), err
}

// maySpan32Bits spares the footers of the files that the log can vouch for.
func (s *Snapshot) maySpan32Bits(f File, column schema.Field) bool {
	if t := column.Type; !t.Contains(schema.Integer) && !t.Contains(schema.Date) || s.partitionedBy(column.Name) {
		return false
	}
	stats, name := s.stats.of(f.Stats), s.storedName(column)
	if column.Type.Kind == schema.Date {
		// Only dates of four-digit years have bounds.
		return stats.MinValues[name] == nil || stats.MaxValues[name] == nil
	}
	low, lowErr := strconv.ParseInt(string(stats.MinValues[name]), 10, 32)
	high, highErr := strconv.ParseInt(string(stats.MaxValues[name]), 10, 32)
	return lowErr != nil || highErr != nil || high-low > math.MaxInt32
}
