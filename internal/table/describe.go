package table

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/pipeline"
)

// commentKey is where Spark and delta-rs keep a column's description.
const commentKey = "comment"

// Comment returns a column's description, or "".
func Comment(f schema.Field) (text string) {
	_ = json.Unmarshal(f.Metadata[commentKey], &text) // Anything but a text is none.
	return text
}

// Described reports whether a table has every description that is declared for it.
func Described(decl pipeline.Table, snap *delta.Snapshot) bool {
	for name, text := range decl.ColumnDescriptions {
		if f, _ := snap.Schema.Find(name); text != "" && Comment(f) != text {
			return false
		}
	}
	return decl.Description == "" || decl.Description == snap.Metadata.Description
}

func (s *shape) describe(decl pipeline.Table) error {
	s.Description, s.Schema = decl.Description, slices.Clone(s.Schema)
	names := slices.Sorted(maps.Keys(decl.ColumnDescriptions))
	if _, err := s.Schema.Select(names); err != nil {
		return fmt.Errorf("its column descriptions: %w", err)
	}
	for _, name := range names {
		if text := decl.ColumnDescriptions[name]; text != "" {
			at := s.Schema.Index(name)
			encoded, _ := json.Marshal(text) // A text always has JSON.
			s.Schema[at] = s.Schema[at].WithMetadata(commentKey, encoded)
		}
	}
	return nil
}
