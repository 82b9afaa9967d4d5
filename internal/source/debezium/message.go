// Package debezium turns Debezium's change messages into flat rows.
package debezium

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/value"
)

// Reader reads the messages of one file.
type Reader struct {
	// Order is as in source.Enveloped.
	Order []string
	// Schemaless is set once a message has come without its schema.
	Schemaless bool
	// table is that of the messages so far.
	table string
}

// Row is a change.
type Row struct {
	value.Parts
	// Types follows Keys. A field has no Kind unless the message's schema tells it.
	Types []Type
}

func (r *Row) add(key string, v value.Value, t Type) {
	r.Keys, r.Items, r.Types = append(r.Keys, key), append(r.Items, v), append(r.Types, t)
}

// Read returns the change in a message, or nil for a tombstone or another message without one.
func (r *Reader) Read(message value.Value) (*Row, error) {
	var described value.Value
	if message.Kind == value.Object && slices.Contains(message.Keys, "payload") {
		described, message = message.Get("schema"), message.Get("payload")
	}
	op, side := message.Get("op").Text, "after"
	switch {
	case message.Kind == value.Null || op == "m":
		return nil, nil
	case op == "t":
		return nil, errors.New("the table was truncated, which a change to a key cannot express: start the table anew from a snapshot that follows")
	case op == source.DeleteOperation:
		side = "before"
	case op != "c" && op != "u" && op != "r":
		return nil, fmt.Errorf(`%s is not a Debezium change, which has an "op" of c, u, d or r: for rows that have been taken out of their envelope, leave out Envelope`,
			value.Quote(message.String()))
	}
	image, origin := message.Get(side), message.Get("source")
	if image.Kind != value.Object {
		return nil, fmt.Errorf("the message has the op %q, and no row in %q", op, side)
	}
	if table := origin.Get("table").Text; table != "" {
		if r.table = cmp.Or(r.table, table); r.table != table {
			return nil, fmt.Errorf("the file has changes of the tables %s and %s: deliver each table's apart", value.Quote(r.table), value.Quote(table))
		}
	}
	r.Schemaless = r.Schemaless || described.Kind == value.Null
	row, fields := &Row{}, members(members(described)[side])
	for i, key := range image.Keys {
		t, decode := typeOf(fields[key])
		row.add(key, decode(image.Items[i]), t)
	}
	text := Type{Field: schema.Field{Type: schema.Of(schema.String)}}
	row.add(source.OperationColumn, value.Value{Kind: value.String, Text: op}, text)
	if len(r.Order) == 0 {
		row.add(source.PositionColumn, position(origin), text)
	}
	for _, path := range r.Order {
		v := message
		for key := range strings.SplitSeq(path, ".") {
			v = v.Get(key)
		}
		row.add(path, v, Type{})
	}
	return row, nil
}

var (
	lastNumber = regexp.MustCompile(`\d+$`)
	// positionPart is a decimal number, or a hexadecimal one without its colons.
	positionPart = regexp.MustCompile(`^[0-9a-f]{0,32}$`)
)

// position spells a change's place in its database's log as a text that sorts, of one length for all.
func position(origin value.Value) value.Value {
	get := func(key string) string { return strings.ToLower(strings.ReplaceAll(origin.Get(key).Text, ":", "")) }
	var parts [3]string
	switch {
	case get("lsn") != "" || get("sequence") != "": // PostgreSQL
		// Transactions arrive in the order of their commits, so the commit before this change comes first.
		var sequence [2]value.Value
		if list, err := value.ParseJSON(origin.Get("sequence").Text); err == nil && list.Kind == value.List {
			copy(sequence[:], list.Items)
		}
		own := cmp.Or(get("lsn"), sequence[1].Text)
		parts = [3]string{cmp.Or(sequence[0].Text, own), own}
		if sequence[0].Kind == value.Null {
			parts[1] = ""
		}
	case get("file") != "": // MySQL and MariaDB
		parts = [3]string{lastNumber.FindString(get("file")), get("pos"), get("row")}
	case get("commit_lsn") != "": // SQL Server and Db2
		parts = [3]string{get("commit_lsn"), get("change_lsn"), get("event_serial_no")}
	default: // Oracle
		parts = [3]string{cmp.Or(get("commit_scn"), get("scn")), get("scn")}
	}
	if parts[0] == "" || slices.ContainsFunc(parts[:], func(part string) bool { return !positionPart.MatchString(part) }) {
		return value.Value{Kind: value.Broken, Text: `the message's "source" has no log position that Atlas knows: set OrderBy to a path, such as "source.ts_ms"`}
	}
	return value.Value{Kind: value.String, Text: fmt.Sprintf("%032s/%032s/%032s", parts[0], parts[1], parts[2])}
}
