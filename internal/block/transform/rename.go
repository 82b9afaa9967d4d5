package transform

import (
	"context"
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/incremental"
)

// sqlDefinition is the same on both engines, so that changing between them recomputes nothing.
func sqlDefinition(sql, native string, tables []string) []string {
	definition := append([]string{"sql", sql}, tables...)
	if native != "" {
		definition = append(definition, "spark", native)
	}
	return definition
}

func (t sqlTask) formerly(_ context.Context, _ engine.Parser, renamed step.Renamed) []string {
	sql, sure := t.query.Formerly(renamed)
	native, nativeSure := incremental.FormerText(t.native, renamed)
	if !sure || !nativeSure {
		return nil
	}
	return sqlDefinition(sql, native, slices.Sorted(slices.Values(sqltext.Map(t.query.Tables, renamed.Was))))
}
