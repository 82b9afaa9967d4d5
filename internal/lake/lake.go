package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/store"
)

// Default is the lake that is used when none is named.
const Default = "./lake"

var (
	tableName    = regexp.MustCompile(`^[a-z0-9][a-z0-9_]{0,99}(\.[a-z0-9][a-z0-9_]{0,99})?$`)
	storedName   = regexp.MustCompile(strings.TrimSuffix(tableName.String(), "$") + `(-[0-9]+)?$`)
	pipelineName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,99}$`)
	// reservedLayers mean something else to the SQL engine.
	reservedLayers = []string{"information_schema", "main", "memory", "pg_catalog", "system", "temp"}
)

// CheckTableName refuses a name that is not safe as a path and in SQL.
func CheckTableName(name string) error {
	if !tableName.MatchString(name) {
		return fault.Usage.Errorf(`%q is not a table name: use "layer.name" or "name", of lower-case letters, digits and "_"`, name)
	}
	if layer, _, ok := strings.Cut(name, "."); ok && slices.Contains(reservedLayers, layer) {
		return fault.Usage.Errorf("table %s: the layer name %q is reserved in SQL: choose another", name, layer)
	}
	return nil
}

// CheckPipelineName refuses a name that is not safe as a path.
func CheckPipelineName(name string) error {
	if !pipelineName.MatchString(name) {
		return fault.Usage.Errorf(`%q is not a pipeline name: use lower-case letters, digits, "_" and "-"`, name)
	}
	return nil
}

// Opener opens the store at a URI.
type Opener func(ctx context.Context, uri string) (store.Store, error)

// Lake is an open lake, safe for concurrent use. It opens each table once, so that their logs are read once.
type Lake struct {
	Store store.Store

	open     Opener
	external map[string]string
	// parent and replaced are set in a lake from With.
	parent   *Lake
	replaced map[string]*delta.Table

	declared map[string][]string
	// naming is held while names is read from the store or written to it.
	naming sync.Mutex
	names  atomic.Pointer[namesView]

	mutex  sync.Mutex
	tables map[string]*delta.Table
	branching
}

// Open opens the lake at a URI, or the default one for "". external gives the URIs of tables that are not in it.
func Open(ctx context.Context, uri string, open Opener, external map[string]string) (*Lake, error) {
	if uri == "" {
		uri = Default
	}
	s, err := open(ctx, uri)
	if err != nil {
		return nil, fmt.Errorf("--lake: %w", err)
	}
	return &Lake{Store: s, open: open, external: external, tables: map[string]*delta.Table{}}, nil
}

// With returns the lake with other logs for some tables, and another store for all that lies beside the tables. It is no branch.
func (l *Lake) With(s store.Store, tables map[string]*delta.Table) *Lake {
	return &Lake{Store: s, open: l.open, external: l.external, parent: l, replaced: tables, tables: map[string]*delta.Table{}, branching: branching{known: true}}
}

// At opens another lake, in which tables are declared as in this one.
func (l *Lake) At(ctx context.Context, uri string) (*Lake, error) {
	other, err := Open(ctx, uri, l.open, l.external)
	if err == nil {
		other.Declare(l.declared)
	}
	return other, err
}

// URI is the lake's absolute path, or gs://bucket/prefix.
func (l *Lake) URI() string { return l.Store.URI() }

// Is reports whether a URI that was stored for a lake names this one.
func (l *Lake) Is(uri string) bool { return location.Same(l.URI(), uri) }

// Table returns the log of the named table, which need not exist.
func (l *Lake) Table(ctx context.Context, name string) (*delta.Table, error) {
	if err := CheckTableName(name); err != nil {
		return nil, err
	}
	if log := l.replaced[name]; log != nil {
		return log, nil
	}
	if l.parent != nil {
		return l.parent.Table(ctx, name)
	}
	b, err := l.Branch(ctx)
	if err != nil {
		return nil, err
	}
	view, err := l.view(ctx)
	if err = cmp.Or(err, view.problems[name]); err != nil {
		return nil, err
	}
	if current := view.Current(name); view.Dropping(current) {
		return nil, halfDropped(current)
	} else if l.external[name] == "" {
		name = current
	}
	if inherits, _ := l.Inherits(ctx, name); inherits {
		return l.inherit(ctx, b, name)
	}
	if uri, ok := l.external[name]; ok && b == nil {
		return l.TableAt(ctx, uri)
	}
	return l.remember(store.Sub(l.Store, TablePath(view.Stored(name)))), nil
}

// Latest returns the log of the named table and its latest snapshot, which is nil if there is no such table.
func (l *Lake) Latest(ctx context.Context, name string) (*delta.Table, *delta.Snapshot, error) {
	log, err := l.Table(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	snap, err := log.Latest(ctx)
	if err != nil && !errors.Is(err, delta.ErrNoTable) {
		return nil, nil, fmt.Errorf("table %s: %w", name, err)
	}
	return log, snap, nil
}

// IsExternal reports whether a table that has been opened is written at a URI outside the lake. In a branch none is.
func (l *Lake) IsExternal(name string) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.external[name] != "" && l.branch == nil
}

// TableAt returns the log of the table at a path or URI. A branch can write it only if it lies in the branch.
func (l *Lake) TableAt(ctx context.Context, uri string) (*delta.Table, error) {
	s, err := l.open(ctx, uri)
	if err != nil {
		return nil, err
	}
	b, err := l.Branch(ctx)
	if err != nil {
		return nil, err
	}
	if b != nil && !inside(l.URI(), s.URI()) {
		s = l.readOnly(s)
	}
	return l.remember(s), nil
}

func (l *Lake) remember(s store.Store) *delta.Table {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.tables[s.URI()] == nil {
		l.tables[s.URI()] = delta.Open(s)
	}
	return l.tables[s.URI()]
}

// Folder is a pipeline's own part of the lake.
type Folder struct {
	Pipeline string
	// Path is the folder's name within the lake.
	Path  string
	Store store.Store

	lake *Lake
}

// Folder returns the folder of a pipeline, whose name must have been checked.
func (l *Lake) Folder(pipeline string) Folder {
	return Folder{Pipeline: pipeline, Path: pipelinesDir + pipeline, Store: store.Sub(l.Store, pipelinesDir+pipeline), lake: l}
}

// Replicas returns the folder of the positions of targets that have no place for one. It belongs to no pipeline.
func (l *Lake) Replicas() Folder {
	return Folder{Path: replicasDir, Store: store.Sub(l.Store, replicasDir)}
}
