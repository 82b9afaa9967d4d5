package database

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

func TestCursorSeesADeleteOnceItsKeyComesBack(t *testing.T) {
	f := follow(t, three, cursorOf("t", "id", "v"))
	f.Lake.Run()
	f.after("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (4, 'a')", "may have been deleted")
}

func TestCursorCopesWithEqualValuesAndLateCommits(t *testing.T) {
	t.Parallel()
	// Another test's open transaction would make rows count as unfinished.
	server := testenv.OwnPostgres(t)
	f := followAt(t, server.Database(t), `CREATE TABLE t (id int PRIMARY KEY, v text, updated_at timestamptz);
		INSERT INTO t SELECT id, 'a', '2024-01-02' FROM generate_series(1, 100) id`, cursorOf("t", "updated_at", "id"))
	f.db.SetMaxIdleConns(0)
	f.after("", "first run")
	f.after("", step.Unchanged)
	result := f.after("INSERT INTO t VALUES (101, 'equal', '2024-01-02'), (102, 'none', NULL); UPDATE t SET v = 'same time' WHERE id = 1", changes)
	assert.EqualValues(t, 3, result.RowsRead)

	late, err := f.db.Begin()
	require.NoError(t, err)
	_, err = late.Exec("SAVEPOINT s; UPDATE t SET v = 'late', updated_at = '2024-01-03' WHERE id = 2")
	require.NoError(t, err)
	f.after("UPDATE t SET v = 'early', updated_at = '2024-01-04' WHERE id = 3", changes)
	f.after("UPDATE t SET v = 'early', updated_at = '2024-01-05' WHERE id = 4", changes)
	require.NoError(t, late.Commit())
	assert.Equal(t, step.Equal, f.verify().Verdict)
	f.after("", changes)
	f.after("", step.Unchanged)

	f.after("ALTER TABLE t ADD n int DEFAULT 7", "columns")
	server.Restart(t, "")
	f.after("UPDATE t SET n = 8 WHERE id = 1", "started again")

	f.exec("DELETE FROM t WHERE id = 1")
	f.Lake.Run()
	assert.Len(t, f.Rows("t"), 102)
	assert.EqualValues(t, 1, f.verify().Extra)
	f.Batch()
	f.matches()
	assert.Empty(t, f.slots())
}
