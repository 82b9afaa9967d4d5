package step

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/lake"
)

// Renamed has, by the present name of each input that has been renamed since a position was stored, the name that it has there.
type Renamed map[string]string

// Was returns an input's name in the position.
func (r Renamed) Was(name string) string { return cmp.Or(r[name], name) }

// Respell returns a Goal's Definition as it was before some inputs were renamed, or nil if that may have meant other rows.
type Respell func(ctx context.Context, parser engine.Parser, r Renamed) []string

// FormerlyFrom is the Respell of a block that names its one input and has no SQL.
func FormerlyFrom(from string, definition func(from string) []string) Respell {
	return func(_ context.Context, _ engine.Parser, r Renamed) []string { return definition(r.Was(from)) }
}

// RenameInputs returns a position, which may be nil, with the names by which a block reads its inputs now.
// A former name counts only if the position has the same table's id under it.
func RenameInputs(ctx context.Context, l *lake.Lake, stored *position.Position, reads []string) (*position.Position, Renamed, error) {
	names, err := l.Names(ctx)
	if err != nil || stored == nil {
		return stored, nil, err
	}
	now, renamed := *stored, Renamed{}
	now.Inputs = maps.Clone(stored.Inputs)
	for _, name := range reads {
		for _, former := range names.Past(name) {
			read, ok := now.Inputs[former]
			if _, has := now.Inputs[name]; !ok || has || slices.Contains(reads, former) && slices.Contains(names.Aliases(name), former) {
				continue
			}
			_, snap, err := l.Latest(ctx, name)
			if err != nil {
				return nil, nil, err
			}
			if snap != nil && position.Hash(snap.Metadata.ID) == read.ID {
				delete(now.Inputs, former)
				now.Inputs[name], renamed[name] = read, former
			}
		}
	}
	return &now, renamed, nil
}

// Defines reports whether a fingerprint is the goal's, or was before the inputs were renamed. empty says that the output has no rows.
func (g Goal) Defines(ctx context.Context, parser engine.Parser, fingerprint int64, r Renamed, empty bool) bool {
	if g.Fingerprint() == fingerprint {
		return true
	}
	respell := g.Formerly
	if empty && g.FormerlyIfEmpty != nil {
		respell = g.FormerlyIfEmpty
	}
	if len(r) == 0 || respell == nil {
		return false
	}
	g.Definition = respell(ctx, parser, r)
	return g.Definition != nil && g.Fingerprint() == fingerprint
}

// BuiltBy reports whether the output's position is one of the goal. If so, Stored has the goal's fingerprint from then on.
func (o *Output) BuiltBy(ctx context.Context, goal Goal) bool {
	if o.Stored == nil || !goal.Defines(ctx, o.env.Parser, o.Stored.Definition, o.renamed, Size(o.Base) == 0) {
		return false
	}
	o.Stored.Definition = goal.Fingerprint()
	return true
}
