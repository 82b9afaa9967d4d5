package ingest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/plain"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/table"
)

// read stages objects, and returns the table's writer for their rows. It writes nothing to the lake.
func (r *run) read(ctx context.Context, objects []source.Object, want source.Request, cluster plain.Cluster) (staged source.Staged, w *table.Writer, err error) {
	if len(objects) > 0 {
		env := r.source
		env.Cluster, want.Convert = cluster, r.cluster() != nil
		if staged, err = r.Source.Stage(ctx, env, objects, want); err != nil {
			return staged, nil, fmt.Errorf("table %s: %w", r.Into.Name, err)
		}
	} else {
		for _, c := range want.Columns {
			staged.Schema = append(staged.Schema, c.Field)
		}
	}
	if len(r.stored(staged.Schema)) == 0 {
		return staged, nil, fault.Rejected.Errorf("table %s: %s has given no columns so far: declare Columns, or run once data has arrived", r.Into.Name, r.task.source.Label)
	}
	w, err = r.out.Writer(r.stored(staged.Schema))
	return staged, w, err
}

// cluster returns nil for the embedded engine.
func (r *run) cluster() engine.LineReader { return r.env.Session.Traits().Lines }

// stage reads objects, and returns the table's writer and a query for their rows, which have ids if they are changes.
// The file of unfit rows is then where the session can read it.
func (r *run) stage(ctx context.Context, objects []source.Object, continues bool) (staged source.Staged, w *table.Writer, rows string, err error) {
	if staged, w, rows, err = r.stageWithErased(ctx, objects, continues); err == nil {
		rows, err = r.withoutErased(ctx, &staged, rows)
	}
	return staged, w, rows, err
}

// stageWithErased is stage, but the rows that fit include those of erased keys.
func (r *run) stageWithErased(ctx context.Context, objects []source.Object, continues bool) (staged source.Staged, w *table.Writer, rows string, err error) {
	if err := r.loadErased(ctx); err != nil {
		return staged, nil, "", err
	}
	want := r.request(continues)
	staged, w, err = r.read(ctx, objects, want, r.cluster())
	if fault.Of(err) == fault.Rejected && len(r.erasures.Lists) > 0 && !want.Quarantine && !(continues && r.task.source.Follows) {
		// The row that does not fit may be an erased one.
		want.Quarantine = true
		staged, w, err = r.read(ctx, objects, want, r.cluster())
	}
	if err != nil {
		return staged, nil, "", err
	}
	if obstacle := r.tryParquet(ctx, staged); obstacle != nil {
		if err := r.env.Session.Check(ctx, "SELECT 1"); err != nil {
			return staged, nil, "", err
		}
		if staged, w, err = r.read(ctx, objects, want, nil); err != nil {
			return staged, nil, "", err
		}
		staged.Fallbacks = []string{fmt.Sprintf("The delivery was read by Atlas, because the cluster could not read it: %v", obstacle)}
	}
	r.env.Result.RowsRead += staged.Rows + staged.UnfitRows
	if staged.Unfit != "" {
		shared, err := r.env.Share(ctx, staged.Unfit)
		if err != nil {
			return staged, nil, "", err
		}
		staged.Unfit = shared[0]
	}
	if err := r.countUnfit(ctx, &staged); err != nil {
		return staged, nil, "", err
	}
	rows, err = r.rowsOf(ctx, staged)
	return staged, w, rows, err
}

// tryParquet has the cluster read the Parquet files that were left to it. It must find them, be able to
// decode them, and find their text to be UTF-8, which it would otherwise store unchecked.
func (r *run) tryParquet(ctx context.Context, staged source.Staged) error {
	var uris []string
	var expected int64
	retimed := false
	for _, d := range staged.Direct {
		if d.Lines == nil {
			uris, expected, retimed = append(uris, staged.Files[d.Place]), expected+d.Rows, retimed || d.Retimed
		}
	}
	if len(uris) == 0 {
		return nil
	}
	rows, err := r.env.Session.Scan(ctx, engine.Plain(staged.Schema, uris...))
	if err != nil {
		return err
	}
	counts := sqltext.Map(staged.Schema, func(f schema.Field) string {
		if f.Type.Contains(schema.String) {
			return "count(decode(encode(CAST(" + sqltext.Name(f.Name) + " AS VARCHAR))))"
		}
		return "count(" + sqltext.Name(f.Name) + ")"
	})
	farOff := []string{"FALSE"}
	for _, f := range staged.Schema {
		if retimed && slices.Contains([]schema.Kind{schema.Date, schema.Timestamp, schema.TimestampNTZ}, f.Type.Kind) {
			farOff = append(farOff, "year("+sqltext.Name(f.Name)+") NOT BETWEEN 1 AND 9999")
		}
	}
	found, err := engine.Integers(ctx, r.env.Session, fmt.Sprintf("SELECT count(*), count(*) FILTER (%s), %s FROM (%s) AS t",
		strings.Join(farOff, " OR "), sqltext.List(counts), rows))
	switch {
	case err != nil:
		return err
	case found[0] != expected:
		return fmt.Errorf("it finds %d rows in files that have %d", found[0], expected)
	case found[1] > 0:
		return errors.New("a date is outside the years 1 to 9999")
	}
	return nil
}

// rowsOf returns a query for the staged files and those left to the cluster. A file's id is its place in the delivery.
func (r *run) rowsOf(ctx context.Context, staged source.Staged) (string, error) {
	scan := engine.Plain(staged.Schema, staged.Files...)
	scan.RowIDs = len(r.stored(staged.Schema)) < len(staged.Schema)
	direct := map[int]plain.File{}
	for _, d := range staged.Direct {
		direct[d.Place] = d
	}
	var local []string
	var places []int
	for place, path := range staged.Files {
		if _, ok := direct[place]; !ok {
			local, places = append(local, path), append(places, place)
		}
	}
	shared, err := r.env.Share(ctx, local...)
	if err != nil {
		return "", err
	}
	for i, place := range places {
		scan.Files[place].Path = shared[i]
	}
	scan.Files = slices.DeleteFunc(scan.Files, func(f engine.ScanFile) bool { return direct[f.ID].Lines != nil })
	scan.Simple = true
	rows, err := r.env.Session.Scan(ctx, scan)
	texts := slices.DeleteFunc(slices.Clone(staged.Direct), func(d plain.File) bool { return d.Lines == nil })
	if err != nil || len(texts) == 0 {
		return rows, err
	}
	parsed, err := r.parse(ctx, staged.Schema, texts)
	if err != nil || len(scan.Files) == 0 {
		return parsed, err
	}
	return sqltext.UnionAll(rows, parsed), nil
}

// parse has the cluster convert text files, once.
func (r *run) parse(ctx context.Context, columns schema.Schema, files []plain.File) (string, error) {
	rows, err := r.cluster().ReadLines(ctx, files, columns, r.Changes != nil)
	if err != nil {
		return "", err
	}
	parsed, err := r.env.Session.Materialize(ctx, rows)
	if err != nil {
		return "", err
	}
	var surveyed int64
	for _, d := range files {
		surveyed += d.Rows
	}
	if parsed.Rows != surveyed {
		return "", fmt.Errorf("table %s: the delivery changed while it was being read: run again when it is complete", r.Into.Name)
	}
	return parsed.SQL, nil
}
