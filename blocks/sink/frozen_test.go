package sink_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/pg"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

func shortenPatience(t *testing.T) {
	usual := pg.Patience
	pg.Patience = 2 * time.Second
	t.Cleanup(func() { pg.Patience = usual })
}

// slowTarget holds one row, and runs a statement in each attempt to write another. The sequence counts the attempts.
func slowTarget(t *testing.T, parameters, statement string) *fixture {
	f := openDatabase(t, testenv.Postgres(t)+parameters, "t")
	f.apply(f.whole("(1, 'a')"))
	f.exec(`CREATE SEQUENCE attempts;
		CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM nextval('attempts'); ` + statement + `; RETURN NULL; END $$;
		CREATE TRIGGER slow AFTER INSERT ON t FOR EACH STATEMENT EXECUTE FUNCTION slow()`)
	return f
}

func TestAFrozenBackendEndsTheLoad(t *testing.T) {
	shortenPatience(t)
	f := slowTarget(t, "", "PERFORM pg_sleep(60) WHERE currval('attempts') = 1")
	load, ended := f.changes("(1)", "(2, 'b')"), make(chan error, 1)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	go func() { ended <- f.target.Apply(ctx, load) }()
	thaw := testenv.Freeze(t, f.url)
	require.ErrorContains(t, <-ended, "does not answer a request to cancel")
	f.holds("(1, 'a')")
	thaw()
	f.apply(load)
	f.holds("(2, 'b')")
}

func TestALongLoadOutlastsTheDeadline(t *testing.T) {
	shortenPatience(t)
	for name, c := range map[string]struct{ parameters, statement, attempts string }{
		"silent":                     {"", "PERFORM pg_sleep(3)", "[12]"},
		"within a statement_timeout": {"&statement_timeout=20000", "PERFORM pg_sleep(3)", "1"},
		"talking":                    {"", "FOR i IN 1..30 LOOP RAISE NOTICE 'busy'; PERFORM pg_sleep(0.1); END LOOP", "1"},
		"seen to work": {"", `FOR i IN 1..5 LOOP PERFORM pg_sleep(0.3);
			DECLARE until timestamptz := clock_timestamp() + '0.3s'; BEGIN WHILE clock_timestamp() < until LOOP END LOOP; END; END LOOP`, "1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := slowTarget(t, c.parameters, c.statement)
			f.apply(f.changes("", "(2, 'b')"))
			f.holds("(1, 'a'), (2, 'b')")
			require.Regexp(t, "^"+c.attempts+"$", rowsOf(t, f.db, "SELECT last_value FROM attempts"))
		})
	}
}
