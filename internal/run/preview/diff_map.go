package preview

import (
	"slices"

	"github.com/atlas/atlas/internal/block/report"
	"github.com/atlas/atlas/internal/run/preview/diff"
	"github.com/atlas/atlas/internal/table"
)

// spelledRows are the rows of diff.Samples as report.Spelled selected them.
type spelledRows struct{ inserted, deleted, before, after [][]*string }

// maps draws each column's sampled geometries that differ, while the page has room.
func (d *differ) maps(of table.Difference, s *diff.Samples, spelled spelledRows) []report.Map {
	earlier := len(d.drawn)
	for c, f := range of.Columns {
		var marks []report.Mark
		add := func(row int, shown []*string, tone string, from []*string) {
			marks = append(marks, report.Mark{Row: row, Label: report.Label(of.Columns, shown, of.Key), Tone: tone, Spelled: from[c]})
		}
		if _, spatial := f.SRID(); !spatial {
			continue
		}
		// The kinds take turns, so that a map which cannot hold all has some of each.
		for i := range max(len(s.Updated), len(s.Inserted), len(s.Deleted)) {
			if i < len(s.Updated) && slices.Contains(s.Updated[i].Changed, f.Name) {
				add(3*i, s.Updated[i].Before, "before", spelled.before[i])
				add(3*i, s.Updated[i].After, "after", spelled.after[i])
			}
			if i < len(s.Inserted) {
				add(3*i+1, s.Inserted[i], "inserted", spelled.inserted[i])
			}
			if i < len(s.Deleted) {
				add(3*i+2, s.Deleted[i], "deleted", spelled.deleted[i])
			}
		}
		d.drawn = report.AppendMap(d.drawn, f, marks)
	}
	return append([]report.Map(nil), d.drawn[earlier:]...)
}
