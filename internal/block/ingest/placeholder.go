package ingest

import (
	"cmp"
	"crypto/md5" //nolint:gosec // a UUID of version 3 is defined by it
	"encoding/base64"
	"fmt"
	"strconv"

	"github.com/google/uuid"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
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
