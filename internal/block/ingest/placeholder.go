package ingest

import (
	"cmp"
	"context"
	"crypto/md5" //nolint:gosec // a UUID of version 3 is defined by it
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"

	"github.com/google/uuid"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/table"
)

// A database's log may leave out a large value that an update did not change. The change then has a placeholder there.

const (
	debeziumPlaceholder = "__debezium_unavailable_value"
	noPlaceholder       = "none"
)

// debeziumPoints are its placeholders for a geometry and a geography, as WKB.
var debeziumPoints = []string{"0101000000000000FC83D797C1000000FC83D797C1", "01010000000C21E7FDFF7F66401842CEFBFF7F5640"}

// isPlaceholder returns the condition that a value of the field is the placeholder, in the form that Debezium
// gives it for that type. It returns "" for a type that has none.
func (c *Changes) isPlaceholder(f schema.Field, value string) string {
	text := cmp.Or(c.Unchanged, debeziumPlaceholder)
	encoded, spelled := base64.StdEncoding.EncodeToString([]byte(text)), "CAST("+value+" AS VARCHAR)"
	switch _, geometry := f.SRID(); {
	case c.Unchanged == noPlaceholder, geometry && c.Envelope == "":
	case geometry:
		return among("hex("+value+")", debeziumPoints)
	case f.Type.Kind == schema.String:
		return among(value, []string{text, encoded, fmt.Sprintf("{%[1]q:%[1]q}", text)})
	case f.Type.Kind == schema.Binary:
		return fmt.Sprintf("coalesce(%s = encode(%s), FALSE)", value, sqltext.Text(text))
	case f.Type.Kind == schema.Map && c.Envelope != "":
		return among(spelled, []string{"{" + text + "=" + text + "}"})
	case f.Type.Kind == schema.Array && (c.Envelope != "" || f.Type.Elem.Kind == schema.String || f.Type.Elem.Integral()):
		numbers := sqltext.List(sqltext.Map([]byte(text), func(b byte) string { return strconv.Itoa(int(int8(b))) }))
		fractions := sqltext.List(sqltext.Map([]byte(text), func(b byte) string { return strconv.Itoa(int(int8(b))) + ".0" }))
		items := []string{text, encoded, numbers, fractions, nameUUID(text)}
		return among(spelled, sqltext.Map(items, func(item string) string { return "[" + item + "]" }))
	}
	return ""
}

// nameUUID is Java's UUID.nameUUIDFromBytes, which has no namespace.
func nameUUID(name string) string {
	id := uuid.UUID(md5.Sum([]byte(name))) //nolint:gosec // that is its definition
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	return id.String()
}

func (r *run) findPlaceholders(q *questions, batch *changeBatch) {
	for _, f := range r.stored(batch.columns).Without(r.Into.Key...) {
		if condition := r.Changes.isPlaceholder(f, sqltext.Name(f.Name)); condition != "" {
			q.count(condition, func(n int64) error {
				if n > 0 {
					batch.withPlaceholders = append(batch.withPlaceholders, f)
				}
				return nil
			})
		}
	}
}

// filled returns the live changes with each placeholder replaced by its key's value before. w is nil unless that may be in the table.
func (r *run) filled(ctx context.Context, batch changeBatch, w *table.Writer) (string, error) {
	live, key := batch.live, r.Into.Key
	for _, f := range batch.withPlaceholders {
		known, err := r.earlierValues(ctx, batch, f, w)
		if err != nil {
			return "", err
		}
		items := sqltext.Map(batch.columns.Names(), func(name string) string {
			column := sqltext.Name(name)
			if name != f.Name {
				return "l." + column
			}
			return fmt.Sprintf("CASE WHEN %s THEN r.%[2]s ELSE l.%[2]s END AS %[2]s", r.Changes.isPlaceholder(f, "l."+column), column)
		})
		live = fmt.Sprintf("SELECT %s FROM (%s) AS l LEFT JOIN (%s) AS r ON %s", sqltext.List(items), live, known, sqltext.SameIn("l", "r", key))
	}
	return live, nil
}

// earlierValues evaluates the key and the field's last value for each live change that has the placeholder there.
func (r *run) earlierValues(ctx context.Context, batch changeBatch, f schema.Field, w *table.Writer) (string, error) {
	key, condition := r.Into.Key, r.Changes.isPlaceholder(f, sqltext.Name(f.Name))
	wanted := slices.Concat(key, []string{f.Name})
	marked, err := r.env.Session.Materialize(ctx, sqltext.Project(sqltext.Where(batch.live, condition), key))
	if err != nil {
		return "", err
	}
	// A deletion ends what is known of a key.
	telling := sqltext.Where(sqltext.Matching(batch.rows, marked.SQL, key), "NOT "+condition+" OR "+r.Changes.deletes())
	last := sqltext.Where(aged(telling, key, r.ordering(batch.columns)), ageColumn+" = 1")
	values := sqltext.Project(sqltext.Where(last, "NOT "+r.Changes.deletes()), wanted)
	if w != nil {
		stored, err := r.storedRows(ctx, w, marked.SQL)
		if err != nil {
			return "", err
		}
		values = sqltext.UnionAll(values, sqltext.NotMatching(sqltext.Project(stored, wanted), last, key))
	}
	known, err := r.env.Session.Materialize(ctx, values)
	if err != nil || known.Rows == marked.Rows {
		return known.SQL, err
	}
	example, err := r.example(ctx, sqltext.NotMatching(marked.SQL, known.SQL, key))
	return "", cmp.Or(err, fault.Rejected.Errorf("table %s: the last change of (%s) leaves %s unchanged, and no earlier one gives its value: "+
		`have the whole row delivered, or set Unchanged to "none" to store the placeholder`, r.Into.Name, example, f.Name))
}
