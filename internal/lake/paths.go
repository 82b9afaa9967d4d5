package lake

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/parallel"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/store"
)

// The folders of a lake.
const (
	tablesDir    = "tables/"
	pipelinesDir = "pipelines/"
	replicasDir  = "replicas"
	scratchDir   = "scratch/"
	stateDir     = "state/"
	indexesDir   = "indexes/"
	erasuresDir  = "erasures/"
	branchDir    = "branch"
)

// logDir is the log's folder within a table's.
const logDir = "_delta_log/"

// The contents of a branch's folder. An empty object in writtenDir says that a table is the branch's own.
const (
	branchFile = "base.json"
	writtenDir = "written/"
)

// DefaultReplica is the SQLite file that a local lake's database sinks use, unless they are given another.
const DefaultReplica = "replica.sqlite"

// The folders of a pipeline.
const (
	bookmarksDir  = "bookmarks/"
	runsDir       = "runs/"
	reportsDir    = "reports/"
	deliveriesDir = "deliveries/"
)

// Here a table goes by its Lake.StoredName.

// TablePath names a table's folder within a lake.
func TablePath(table string) string { return tablesDir + strings.ReplaceAll(table, ".", "/") }

// ReportName names a file about a table's quality, within the pipeline's folder.
func ReportName(table, file string) string { return reportsDir + table + "/" + file }

// ManifestName names the list of the files in a table's delivery, within the pipeline's folder.
func ManifestName(table string, digest int64) string {
	return fmt.Sprintf("%s%s/%016x.json", deliveriesDir, table, digest)
}

// PositionName names a target's position within Lake.Replicas.
func PositionName(target int64) string { return fmt.Sprintf("%016x.json", target) }

// Folders returns the folder of every pipeline in the lake, whatever tool wrote it and however it is named.
func (l *Lake) Folders(ctx context.Context) ([]Folder, error) {
	names, err := l.foldersIn(ctx, pipelinesDir)
	return sqltext.Map(names, l.Folder), err
}

// Reports lists the files of every pipeline's reports, by their names in the lake.
func (l *Lake) Reports(ctx context.Context) ([]store.Info, error) {
	files, err := l.Store.List(ctx, store.Range{Prefix: pipelinesDir})
	return slices.DeleteFunc(files, func(f store.Info) bool {
		_, inFolder, _ := strings.Cut(strings.TrimPrefix(f.Name, pipelinesDir), "/")
		return !strings.HasPrefix(inFolder, reportsDir)
	}), err
}

// TableNames lists, in order, the names under which there may be a table: the lake's folders, the tables
// that are declared outside it, and those that a branch inherits.
func (l *Lake) TableNames(ctx context.Context) ([]string, error) {
	b, err := l.Branch(ctx)
	if err != nil {
		return nil, err
	}
	tops, err := l.foldersIn(ctx, tablesDir)
	if err != nil {
		return nil, err
	}
	found, err := parallel.Map(ctx, parallel.Requests, tops, func(ctx context.Context, top string) ([]string, error) {
		inside, err := l.foldersIn(ctx, tablesDir+top+"/")
		if err == nil && slices.Contains(inside, "_delta_log") {
			return l.withNested(ctx, top, inside)
		}
		return sqltext.Map(inside, func(name string) string { return top + "." + name }), err
	})
	names := slices.Concat(found...)
	if b != nil {
		names = slices.AppendSeq(names, maps.Keys(b.Tables))
	}
	if err != nil {
		return nil, err
	}
	known, err := l.Names(ctx)
	names = slices.AppendSeq(sqltext.Map(names, known.At), maps.Keys(l.external))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return CheckTableName(name) != nil || known.Dropping(name) }), err
}

// withNested lists a table, and those among its folders that are tables of a layer of the same name.
func (l *Lake) withNested(ctx context.Context, top string, inside []string) ([]string, error) {
	names := []string{top}
	for _, folder := range inside {
		if name := top + "." + folder; storedName.MatchString(name) {
			within, err := l.foldersIn(ctx, TablePath(name)+"/")
			if err != nil {
				return nil, err
			}
			if slices.Contains(within, "_delta_log") {
				names = append(names, name)
			}
		}
	}
	return names, nil
}
