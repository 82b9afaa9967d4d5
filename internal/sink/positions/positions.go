// Package positions owns the table in which a database keeps its targets' positions,
// and the rules that every database applies to a load.
package positions

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/sink"
)

const (
	// Table is the name of the table.
	Table = "atlas_positions"
	// IndexPrefix starts the name of each index that Atlas makes.
	IndexPrefix = "atlas_key_"

	format = 1
	// keptMark comes before the stored type of a column that is Kept.
	keptMark = "kept "
	fields   = "lake, source_table, table_id, version, stamp, definition, identity, columns, has_rows, load_id"
)

// ErrNoTarget is the error of exporting a table that is not there.
var ErrNoTarget = errors.New("the table does not exist: run the pipeline to load it")

// Create returns the statement that makes the table under its quoted name. Both databases speak this SQL.
func Create(table string) string {
	return "CREATE TABLE IF NOT EXISTS " + table + ` (
	target text PRIMARY KEY,
	format integer NOT NULL,
	lake text NOT NULL,
	source_table text NOT NULL,
	table_id text NOT NULL,
	version bigint NOT NULL,
	stamp text NOT NULL,
	definition bigint NOT NULL,
	identity text NOT NULL,
	columns text NOT NULL,
	has_rows boolean NOT NULL,
	load_id text NOT NULL,
	loaded_at text NOT NULL
)`
}

// Shape is what a database shows of a target.
type Shape struct {
	// Identity changes when the table is dropped and made again.
	Identity string
	// Columns maps names to the database's types. It is nil if there is no table.
	Columns map[string]string
	HasRows bool
}

// Row is a target's entry.
type Row struct {
	Position sink.Position
	// Left is the target as the last load left it. Its columns are those that Atlas fills, and no others.
	Left Shape
	// Kept holds those of them whose types the table's owner chose.
	Kept map[string]bool
	// LoadID tells whether a load whose commit went unanswered took effect.
	LoadID string
}

// Query runs a statement with one argument, and scans its row, if there is one, as database/sql does.
type Query func(statement, argument string, into ...any) (found bool, err error)

// Read returns the target's row, or nil.
func Read(query Query, table, target string) (*Row, error) {
	// A newer format may have other columns, so its number comes first.
	var stored int
	if found, err := query("SELECT format FROM "+table+" WHERE target = $1", target, &stored); err != nil || !found {
		return nil, err
	}
	if stored > format {
		return nil, fmt.Errorf("its row in %s has format %d, and this release of Atlas reads format %d: upgrade Atlas", Table, stored, format)
	}
	var r Row
	var columns string
	p := &r.Position
	if found, err := query("SELECT "+fields+" FROM "+table+" WHERE target = $1", target, &p.Lake, &p.Table, &p.TableID,
		&p.Version, &p.Stamp, &p.Definition, &r.Left.Identity, &columns, &r.Left.HasRows, &r.LoadID); err != nil || !found {
		return nil, err
	}
	if err := json.Unmarshal([]byte(columns), &r.Left.Columns); err != nil {
		return nil, fmt.Errorf("its row in %s is damaged: delete the row and run again (%w)", Table, err)
	}
	r.Kept = map[string]bool{}
	for name, typ := range r.Left.Columns {
		r.Left.Columns[name], r.Kept[name] = strings.CutPrefix(typ, keptMark)
	}
	return &r, nil
}

// Write returns the statement that stores the row, and its arguments.
func (r *Row) Write(table, target string) (string, []any) {
	types := maps.Clone(r.Left.Columns)
	for name, typ := range types {
		if r.Kept[name] {
			types[name] = keptMark + typ
		}
	}
	columns, _ := json.Marshal(types) // A map of strings always encodes.
	names := "format, " + fields + ", loaded_at"
	p := r.Position
	return fmt.Sprintf("INSERT INTO %s (target, %s) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) "+
			"ON CONFLICT (target) DO UPDATE SET (%[2]s) = (excluded.%s)", table, names, strings.ReplaceAll(names, ", ", ", excluded.")),
		[]any{
			target, format, p.Lake, p.Table, p.TableID, p.Version, p.Stamp, p.Definition,
			r.Left.Identity, string(columns), r.Left.HasRows, r.LoadID, time.Now().UTC().Format(time.RFC3339),
		}
}

// State compares the row, which may be nil, with the target as it is now. A target counts as another one
// if it was made anew, emptied, or lost or changed one of Atlas's columns.
func (r *Row) State(now Shape) sink.State {
	if r == nil {
		return sink.State{Exists: now.Columns != nil}
	}
	same := now.Columns != nil && now.Identity == r.Left.Identity && (now.HasRows || !r.Left.HasRows)
	for name, typ := range r.Left.Columns {
		same = same && now.Columns[name] == typ
	}
	return sink.State{Position: &r.Position, Exists: same}
}

// Admit fails unless the load may be applied to the target as it is now. The row may be nil.
// fold gives a column's name as Shape has it.
func (r *Row) Admit(load sink.Load, now Shape, fold func(string) string) error {
	state := r.State(now)
	if err := load.CheckFrom(state.Position); err != nil || load.Replace || r == nil {
		return err
	}
	if !state.Exists {
		return fault.Overtaken.Errorf("the table was dropped, emptied or altered during the run: run again to rebuild it")
	}
	for _, f := range load.Schema {
		if _, taken := now.Columns[fold(f.Name)]; taken && !r.Owns(fold(f.Name), now) {
			return fault.Usage.Errorf("the source gained the column %q, and the target has a column of its own by that name: "+
				"rename that one, or run with --batch to overwrite it", f.Name)
		}
	}
	return nil
}

// Owns reports whether a column of the target is one that Atlas filled. The row may be nil.
func (r *Row) Owns(column string, now Shape) bool {
	if r == nil {
		return false
	}
	_, filled := r.Left.Columns[column]
	_, present := now.Columns[column]
	return filled && present
}

// Keeps reports whether a column of the target has a type that Atlas did not give it, and so must leave. The row may be nil.
func (r *Row) Keeps(column string, now Shape) bool {
	has, present := now.Columns[column]
	return present && (r == nil || r.Kept[column] || r.Left.Columns[column] != has)
}

// NewIndexName is random, because index names belong to the whole schema and stay with a table that is renamed.
func NewIndexName() string { return IndexPrefix + strings.ToLower(rand.Text()[:12]) }

// Quote makes a name an SQL identifier.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// List formats each quoted name, which the format refers to as %[1]s, and joins the results.
func List(names []string, format, separator string) string {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = fmt.Sprintf(format, Quote(name))
	}
	return strings.Join(parts, separator)
}

// Names joins the quoted names with commas.
func Names(names []string) string { return List(names, "%s", ", ") }

// Altered is the error for a value that a column of the owner's type would round, cut or guess at.
func Altered(column, row, typ, value, stored string) error {
	return fault.Rejected.Errorf("column %q of %s does not fit: its type in the target, %s, would make %.100q of %.100q: "+
		"round or convert the value in a Transform, or change the type", column, row, typ, stored, value)
}

// Duplicate is the error for a key that two rows of a load share.
func Duplicate(key []string, value string) error {
	return fault.Rejected.Errorf("several rows have the key (%s) = %.200s: choose a key that is unique", strings.Join(key, ", "), value)
}
