package trace

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/table"
)

// keyPart is a column of the latest version, and the user's text for it, or nil for NULL.
type keyPart struct {
	field schema.Field
	text  *string
}

func parseKey(name string, snap *delta.Snapshot, request Request) ([]keyPart, error) {
	allowed, what := snap.Schema, "columns are"
	if key := table.Key(snap); len(key) > 0 && schema.Within(key, snap.Schema.Names()) {
		// By another column, a row that only changed would seem to come and go.
		allowed, what = snap.Schema.Only(key...), "key is"
	}
	refuse := func(problem string) error {
		return fault.Usage.Errorf("table %s: %s (its %s %s)", name, problem, what, strings.Join(allowed.Names(), ", "))
	}
	var parts []keyPart
	for _, arg := range request.Key {
		part, ok := cutColumn(arg, allowed)
		if !ok || !utf8.ValidString(arg) {
			return nil, refuse(fmt.Sprintf("--key is %q, and must be COLUMN=VALUE with a column that identifies a row", arg))
		}
		parts = append(parts, part)
	}
	for _, column := range request.Null {
		field, ok := allowed.Find(column)
		if !ok {
			return nil, refuse(fmt.Sprintf("--null is %q, and must be a column that identifies a row", column))
		}
		parts = append(parts, keyPart{field: field})
	}
	if len(parts) == 0 {
		return nil, refuse("say which row to trace, with --key COLUMN=VALUE")
	}
	for i, part := range parts {
		if slices.ContainsFunc(parts[:i], func(p keyPart) bool { return p.field.Name == part.field.Name }) {
			return nil, refuse(fmt.Sprintf("the column %q is given twice: trace one key at a time", part.field.Name))
		}
	}
	return parts, nil
}

// cutColumn tries every "=", since both a name and a value may have some.
func cutColumn(arg string, columns schema.Schema) (keyPart, bool) {
	for at, r := range arg {
		if field, ok := columns.Find(arg[:at]); ok && r == '=' {
			return keyPart{field: field, text: new(arg[at+1:])}, true
		}
	}
	return keyPart{}, false
}

// binding is the key in the names and types of one definition of the table.
type binding struct {
	snap *delta.Snapshot
	// missing names a column of the key that the definition lacks. unfit is set if no row of it can have the key.
	missing string
	unfit   error

	values Row
	// constants has an SQL expression for each of values.
	constants []string
	sets      []*delta.KeySet
}

func (tr tracer) bind(ctx context.Context, snap *delta.Snapshot) (*binding, error) {
	b := &binding{snap: snap}
	for _, part := range tr.key {
		// Under column mapping, a column that was renamed keeps its physical name.
		at := slices.IndexFunc(snap.Schema, func(f schema.Field) bool { return delta.PhysicalName(f) == delta.PhysicalName(part.field) })
		if at < 0 {
			at = snap.Schema.Index(part.field.Name)
		}
		if at < 0 {
			b.missing = part.field.Name
			return b, nil
		}
		field := snap.Schema[at]
		constant := tr.constant(field, part.text)
		spelled, err := engine.Sample(ctx, tr.session, fmt.Sprintf("SELECT %s FROM (SELECT %s AS %s) AS t", engine.Readable(field), constant, sqltext.Name(field.Name)), 1)
		if err != nil {
			return nil, err
		}
		var values []string
		if value := spelled[0][0]; part.text != nil {
			if value == nil || rounded(field.Type, *part.text, *value) {
				b.unfit = fault.Usage.Errorf("table %s: the column %q is of type %s, which cannot hold %q: spell the value as `table read` prints it, or for NULL use --null",
					tr.table.Name, field.Name, field.TypeName(), *part.text)
				return b, nil
			}
			values = []string{*value}
		}
		b.values, b.constants = append(b.values, Value{Name: field.Name, Value: spelled[0][0]}), append(b.constants, constant)
		if table.Clusters(field.Type) && field.Type.Kind != schema.Binary {
			b.sets = append(b.sets, delta.NewKeySet(field, values, part.text == nil))
		}
	}
	return b, nil
}

// constant is NULL for a text that the column cannot hold.
func (tr tracer) constant(field schema.Field, text *string) string {
	value := "NULL"
	if text != nil {
		value = sqltext.Text(*text)
		if _, geometry := field.SRID(); geometry {
			value = "try(st_aswkb(st_geomfromtext(" + value + ")))"
		}
	}
	return fmt.Sprintf("TRY_CAST(%s AS %s)", value, tr.session.TypeName(field.Type))
}

// rounded reports whether a cast made another number of a text, and so the key of another row.
func rounded(t schema.Type, text, cast string) bool {
	if !t.Integral() && t.Kind != schema.Decimal {
		return false
	}
	given, ok := new(big.Rat).SetString(strings.TrimSpace(text))
	got, gotOK := new(big.Rat).SetString(cast)
	return ok && gotOK && given.Cmp(got) != 0
}

// mayHold reports whether a file's statistics and partition allow the key.
func (b *binding) mayHold(f delta.File) bool {
	return b.unfit == nil && !slices.ContainsFunc(b.sets, func(set *delta.KeySet) bool { return !b.snap.MayContain(f, set) })
}
