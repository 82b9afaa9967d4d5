package spark_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/duckdb"
	"github.com/atlas/atlas/internal/engine/enginetest"
	"github.com/atlas/atlas/internal/engine/spark"
	"github.com/atlas/atlas/internal/engine/spark/sparktest"
	"github.com/atlas/atlas/internal/store/backend"
)

// cluster gives each session a scratch folder.
type cluster struct {
	*spark.Cluster
	local *duckdb.Engine
	t     *testing.T
}

func (c cluster) Session(ctx context.Context) (engine.Session, error) {
	scratch, err := backend.Open(ctx, c.t.TempDir())
	require.NoError(c.t, err)
	return c.Cluster.Session(ctx, scratch)
}

func connect(t *testing.T, o spark.Options) cluster {
	t.Helper()
	local, err := duckdb.Open(duckdb.Options{SpillDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, local.Close()) })
	o.Shadow = local
	c, err := spark.Open(o)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	return cluster{c, local, t}
}

func sessionOf(t *testing.T, e engine.Engine) engine.Session {
	t.Helper()
	s, err := e.Session(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func remote(t *testing.T) engine.Session {
	t.Helper()
	return sessionOf(t, connect(t, spark.Options{Address: sparktest.Address(t)}))
}

// table returns a query's rows in the order given.
func table(ctx context.Context, s engine.Session, query string) (rows [][]string, err error) {
	err = s.Query(ctx, query, func(row []*string) error {
		rows = append(rows, sqltext.Map(row, func(v *string) string {
			if v == nil {
				return "<null>"
			}
			return *v
		}))
		return nil
	})
	return rows, err
}

func lines(t *testing.T, s engine.Session, query string) []string {
	t.Helper()
	rows, err := table(t.Context(), s, query)
	require.NoError(t, err)
	return sqltext.Map(rows, func(row []string) string { return strings.Join(row, "|") })
}

func TestConformance(t *testing.T) {
	enginetest.Run(t, connect(t, spark.Options{Address: sparktest.Address(t)}))
}
