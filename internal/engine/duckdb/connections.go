package duckdb

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"sync/atomic"
)

// connections are those to one session's catalog: as many as it has had statements under way at once.
type connections struct {
	db      *sql.DB
	catalog string
	// economy is the statement that a connection runs before its next one, once economizing is set.
	economy     string
	economizing atomic.Bool

	mutex sync.Mutex
	idle  []*connection
}

type connection struct {
	*sql.Conn
	economizes bool
}

// attach makes the catalog.
func (c *connections) attach(ctx context.Context) error {
	conn, err := c.connect(ctx, "ATTACH ':memory:' AS "+c.catalog+"; ")
	if err == nil {
		c.idle = append(c.idle, conn)
	}
	return err
}

func (c *connections) connect(ctx context.Context, first string) (*connection, error) {
	conn, err := c.db.Conn(ctx)
	if err != nil {
		return nil, explain(ctx, err)
	}
	if _, err := conn.ExecContext(ctx, first+"USE "+c.catalog); err != nil {
		return nil, errors.Join(explain(ctx, err), conn.Close())
	}
	return &connection{Conn: conn}, nil
}

// with lends work a connection. One goroutine alone always gets the same.
func (c *connections) with(ctx context.Context, work func(*sql.Conn) error) (err error) {
	var conn *connection
	c.mutex.Lock()
	if last := len(c.idle) - 1; last >= 0 {
		conn, c.idle = c.idle[last], c.idle[:last]
	}
	c.mutex.Unlock()
	if conn == nil {
		if conn, err = c.connect(ctx, ""); err != nil {
			return err
		}
	}
	defer func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.idle = append(c.idle, conn)
	}()
	if c.economizing.Load() && !conn.economizes {
		if _, err := conn.ExecContext(ctx, c.economy); err != nil {
			return explain(ctx, err)
		}
		conn.economizes = true
	}
	return work(conn.Conn)
}

// Close drops the catalog. No statement may be under way.
func (c *connections) Close() (err error) {
	for i, conn := range c.idle {
		if i == len(c.idle)-1 {
			_, detachErr := conn.ExecContext(context.Background(), "USE memory; DETACH "+c.catalog)
			err = errors.Join(err, detachErr)
		}
		err = errors.Join(err, conn.Close())
	}
	c.idle = nil
	return err
}
