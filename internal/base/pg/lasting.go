package pg

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// What outlasts a call of Transact.

// ExportSnapshot names a snapshot that other transactions can import, until the client is closed or used again.
func (c *Client) ExportSnapshot(ctx context.Context) (name string, err error) {
	err = Retry(ctx, func(ctx context.Context) (err error) {
		ctx, cancel := context.WithTimeout(ctx, grace())
		defer cancel()
		c.Close()
		if c.conn, err = pgx.ConnectConfig(ctx, c.config); err != nil {
			return err
		}
		results, err := c.conn.PgConn().Exec(ctx, `BEGIN READ ONLY, ISOLATION LEVEL REPEATABLE READ;
			SET LOCAL idle_in_transaction_session_timeout = 0; SELECT pg_export_snapshot()`).ReadAll()
		if err != nil {
			c.Close()
			return err
		}
		name = string(results[len(results)-1].Rows[0][0])
		return nil
	})
	return name, err
}

// Replication opens a connection for logical replication, and runs the statements of setup on it. The caller closes it.
func (c *Client) Replication(ctx context.Context, setup string) (*pgconn.PgConn, error) {
	ctx, cancel := context.WithTimeout(ctx, grace())
	defer cancel()
	config := c.config.Config.Copy()
	config.RuntimeParams["replication"] = "database"
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := conn.Exec(ctx, setup).Close(); err != nil {
		Close(conn)
		return nil, err
	}
	return conn, nil
}
