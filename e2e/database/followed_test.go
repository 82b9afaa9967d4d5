package database

import (
	"database/sql"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

// large is SQL for a text that PostgreSQL stores out of line, and that differs with the seed.
func large(seed string) string {
	return "(SELECT string_agg(md5(i::text || (" + seed + ")::text), '') FROM generate_series(1, 150) i)"
}

// followed is a lake in this process, and the database behind its secret DB.
type followed struct {
	*testing.T
	*harness.Lake
	db *sql.DB
}

func logOf(table string, key ...string) blocks.Ingest {
	return blocks.Ingest{From: source.Postgres{URLSecret: "DB", Table: table, Log: true}, Into: pipeline.Table{Name: table, Key: key}, MaxLoss: 1}
}

func wholeOf(table string, key ...string) blocks.Ingest {
	b := logOf(table, key...)
	b.From = source.Postgres{URLSecret: "DB", Table: table}
	return b
}

func cursorOf(table, column string, key ...string) blocks.Ingest {
	b := logOf(table, key...)
	b.From = source.Postgres{URLSecret: "DB", Table: table, Cursor: column}
	return b
}

func follow(t *testing.T, statements string, ingests ...pipeline.Block) *followed {
	t.Helper()
	t.Parallel()
	return followAt(t, testenv.LogicalPostgres(t), statements, ingests...)
}

func followAt(t *testing.T, url, statements string, ingests ...pipeline.Block) *followed {
	t.Helper()
	db, err := sql.Open("pgx", url)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	f := &followed{T: t, Lake: harness.Of(t, ingests...), db: db}
	f.Env["DB"] = url
	f.exec(statements)
	return f
}

func (f *followed) exec(statements string) {
	f.Helper()
	_, err := f.db.Exec(statements)
	require.NoError(f, err, statements)
}

func (f *followed) value(query string) (value string) {
	f.Helper()
	require.NoError(f, f.db.QueryRow(query).Scan(&value))
	return value
}

// slots lists the database's lasting slots with their positions.
func (f *followed) slots() string {
	f.Helper()
	return f.value(`SELECT coalesce(string_agg(slot_name || ' ' || confirmed_flush_lsn, ', '), '') FROM pg_replication_slots
		WHERE database = current_database() AND NOT temporary`)
}

// matches compares each table with what the source that reads a table whole makes of it.
func (f *followed) matches() {
	f.Helper()
	whole, names := f.Twin(), []string{}
	var ingests []pipeline.Block
	for _, block := range f.Pipelines[0].Blocks {
		b := block.(blocks.Ingest)
		from := b.From.(source.Postgres)
		from.Log, from.Cursor = false, ""
		b.From = from
		ingests, names = append(ingests, b), append(names, b.Into.Name)
	}
	whole.Use(ingests...)
	whole.Must(schedule.Options{Batch: true, AllowShrink: names})
	for _, name := range names {
		require.Equal(f, whole.Rows(name), f.Rows(name), name)
	}
}

// after makes a change, and checks how the first block deals with it and that the rows are right. how is a strategy, or a part of the reason for reconciling.
func (f *followed) after(statements, how string) schedule.Result {
	f.Helper()
	f.exec(statements)
	result := f.Lake.Run().Runs[0].Blocks[0]
	if result.Strategy != step.Reconcile {
		require.Equal(f, how, result.Strategy, statements)
	} else {
		require.Contains(f, result.Reason, how, statements)
	}
	require.NotContains(f, strings.Join(result.Notes, " "), "warning")
	f.matches()
	return result
}

func (f *followed) fails(o schedule.Options, words ...string) {
	f.Helper()
	_, err := f.Try(o)
	require.Error(f, err)
	for _, word := range words {
		require.ErrorContains(f, err, word)
	}
}

func (f *followed) with(work func(*run.Runner) error) {
	f.Helper()
	require.NoError(f, f.With(schedule.Options{}, work))
}

func (f *followed) verify() (first operate.Finding) {
	f.Helper()
	f.with(func(r *run.Runner) error {
		v, err := operate.Verify(f.Context(), r, nil, schedule.Options{}, 0)
		if err == nil {
			first = v.Findings[0]
		}
		return err
	})
	return first
}

// doctor returns the details of the checks that fail.
func (f *followed) doctor() (failures string) {
	f.Helper()
	f.with(func(r *run.Runner) error {
		d, err := operate.Doctor(f.Context(), r, nil, schedule.Options{})
		for _, c := range d.Findings {
			if c.Status == operate.Fail {
				failures += c.Detail + "\n"
			}
		}
		return err
	})
	return failures
}

func (f *followed) status() (slots []operate.SlotStatus) {
	f.Helper()
	f.with(func(r *run.Runner) error {
		s, err := operate.Status(f.Context(), r, nil)
		if err == nil {
			slots = s.Pipelines[0].Slots
		}
		return err
	})
	return slots
}
