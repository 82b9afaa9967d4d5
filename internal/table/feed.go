package table

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/store"
)

// The columns that a change feed adds to a table's own.
const (
	ChangeType      = "_change_type"
	CommitVersion   = "_commit_version"
	CommitTimestamp = "_commit_timestamp"
)

// FeedColumns are the last columns of a Feed.
var FeedColumns = schema.Schema{
	{Name: ChangeType, Type: schema.Of(schema.String)},
	{Name: CommitVersion, Type: schema.Of(schema.Long)},
	{Name: CommitTimestamp, Type: schema.Of(schema.Timestamp)},
}

// Feed is a range of a table's change feed.
type Feed struct {
	// Schema is the table's at the end of the range. SQL has its columns and then FeedColumns.
	Schema schema.Schema
	SQL    string
	// Quiet is set when no commit in the range changed data.
	Quiet bool
	// Rows counts the rows of the files that have statistics. Change files have none.
	Rows int64

	// net is set if no row is both removed and added.
	net *engine.Counts
}

// Feed returns the changes of the versions from and to, both included.
// An error wraps delta.ErrFeedUnavailable if the changes can no longer be had.
func (t *Table) Feed(ctx context.Context, from, to int64) (Feed, error) {
	feed, err := t.Log.Changes(ctx, from, to)
	if err != nil {
		return Feed{}, fmt.Errorf("table %s: %w", t.Name, err)
	}
	paths, err := t.fetch(ctx, sqltext.Map(feed.Parts, func(p delta.FeedPart) string { return p.File.Path }))
	if errors.Is(err, store.ErrNotFound) {
		err = fmt.Errorf("%w: %w", delta.ErrFeedUnavailable, err)
	}
	if err != nil {
		return Feed{}, err
	}
	// Change files say what happened to each row. In data files, all rows share one fate.
	changeFiles, dataFiles := feedScan(feed.End, false), feedScan(feed.End, true)
	var rows int64
	for i, part := range feed.Parts {
		counted, _ := feed.End.Rows([]delta.File{part.File})
		rows += counted
		file := engine.ScanFile{Path: paths[i], Only: part.Only, Except: part.Except, Constants: constantsOf(feed.End, feed.End.Schema, part.File)}
		scan := &changeFiles
		if part.Type != "" {
			scan, file.Constants = &dataFiles, append(file.Constants, &part.Type)
		}
		file.Constants = append(file.Constants, new(strconv.FormatInt(part.Version, 10)), new(part.Timestamp.UTC().Format(time.RFC3339Nano)))
		scan.Files = append(scan.Files, file)
	}
	var queries []string
	for _, scan := range []engine.Scan{changeFiles, dataFiles} {
		query, err := t.ws.Session.Scan(ctx, scan)
		if err != nil {
			return Feed{}, err
		}
		queries = append(queries, query)
	}
	return Feed{Schema: feed.End.Schema, SQL: sqltext.UnionAll(queries...), Quiet: len(feed.Parts) == 0, Rows: rows, net: netCounts(feed)}, nil
}

// netCounts returns what a feed removes and adds, if it is that of one merge by Atlas, and otherwise nil.
func netCounts(feed *delta.Feed) *engine.Counts {
	if len(feed.Parts) == 0 || slices.ContainsFunc(feed.Commits, func(c delta.Commit) bool { return c.Metadata != nil }) {
		return nil
	}
	version := feed.Parts[0].Version
	only := feed.Commits[version-feed.Commits[0].Version]
	if feed.Parts[len(feed.Parts)-1].Version != version || only.Info.Engine != delta.Engine || only.Operation != mergeOperation {
		return nil
	}
	metric := func(name string) int64 {
		n, _ := strconv.ParseInt(only.Info.Metrics[name], 10, 64) // Counts that do not add up are not used.
		return n
	}
	return &engine.Counts{Removed: metric(deletedMetric) + metric(updatedMetric), Added: metric(insertedMetric) + metric(updatedMetric)}
}

func feedScan(end *delta.Snapshot, constantType bool) engine.Scan {
	scan := scanOf(end, end.Schema)
	scan.Simple = true
	// The change type has no field id.
	scan.ByFieldID = scan.ByFieldID && constantType
	for _, f := range FeedColumns {
		scan.Columns = append(scan.Columns, engine.ScanColumn{Field: f, Stored: f, Constant: constantType || f.Name != ChangeType})
	}
	return scan
}

// Changes returns the net changes above version since, up to a snapshot, in that snapshot's columns.
// Errors are those of Feed.
func (t *Table) Changes(ctx context.Context, since int64, snap *delta.Snapshot) (engine.Delta, error) {
	none := engine.Relation{SQL: engine.Empty(t.ws.Session, snap.Schema)}
	feed := Feed{Quiet: true}
	if since < snap.Version {
		var err error
		if feed, err = t.Feed(ctx, since+1, snap.Version); err != nil {
			return engine.Delta{}, err
		}
	}
	if feed.Quiet {
		return engine.Delta{Removed: none, Added: none, Weighted: engine.Weigh(none.SQL, 1)}, nil
	}
	if feed.net != nil {
		net, ok, err := engine.Counted(ctx, t.ws.Session, snap.Schema.Names(), t.Weighted(feed), *feed.net)
		if ok || err != nil {
			t.read += net.Rows()
			return net, err
		}
	}
	rows := engine.Grouping{Rows: t.Weighted(feed), Columns: snap.Schema.Names(), Groups: feed.Rows, Repeatable: true}
	net, err := engine.NetSpelled(ctx, t.ws.Session, rows, engine.Spellings(t.ws.Session, "t", snap.Schema))
	t.read += net.Rows()
	return net, err
}

// Weighted adds to a feed's rows the engine.Weight that their change type stands for.
func (t *Table) Weighted(feed Feed) string {
	unknown := t.ws.Session.Fail(sqltext.Text("the change feed of "+t.Name+" has the unknown change type ") + " || coalesce(" + ChangeType + ", 'NULL')")
	return fmt.Sprintf(
		`SELECT *, CASE WHEN %[1]s IN ('insert', 'update_postimage') THEN 1 WHEN %[1]s IN ('delete', 'update_preimage') THEN -1 ELSE %[2]s END AS %[3]s FROM (%[4]s) AS t`,
		ChangeType, unknown, engine.Weight, feed.SQL)
}

// Extends reports whether a later schema has every column of an earlier one, unchanged.
func Extends(later, earlier schema.Schema) bool {
	return !slices.ContainsFunc(earlier, func(was schema.Field) bool {
		is, ok := later.Find(was.Name)
		return !ok || is.Name != was.Name || is.TypeName() != was.TypeName() ||
			!schema.Schema{physical(is)}.Equal(schema.Schema{physical(was)})
	})
}
