package postgres

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/source"
)

// A cursor's column alone would miss a row that commits after one with a higher value, or with the same.
// So the rows of every transaction that was unfinished at the last read are read too, by the id that each row has of its writer.

// cursor is a table as one snapshot shows it.
type cursor struct {
	table
	now state
	at  schedule.LogPosition
	// next is the id that the next transaction gets.
	next uint64
}

func (c *session) inspectCursor(ctx context.Context, conn *pgx.Conn) (cur cursor, err error) {
	if cur.table, err = inspect(ctx, conn, c.Table); err != nil {
		return cur, err
	}
	if len(cur.Unique) == 0 || slices.ContainsFunc(cur.Leaves, func(l leaf) bool { return l.Inherits }) {
		return cur, fault.Usage.Errorf("Cursor needs a primary key, or a unique index on columns that are NOT NULL, which is not deferrable and covers all the rows of %s: add one, or leave out Cursor", cur.Name)
	}
	cur.now = cur.state(cur.Unique[0])
	if cur.now.Columns, err = describe(ctx, conn, "SELECT * FROM "+cur.Name); err != nil {
		return cur, err
	}
	if names := namesOf(cur.now.Columns); !slices.Contains(names, c.Cursor) {
		return cur, fault.Usage.Errorf("its Cursor is %q, and the columns of %s are %s", c.Cursor, cur.Name, sqltext.Names(names))
	}
	err = conn.QueryRow(ctx, "SELECT txid_snapshot_xmin(s), txid_snapshot_xmax(s), "+serverID+" FROM txid_current_snapshot() s").
		Scan(&cur.now.Unfinished, &cur.next, &cur.at.Server)
	return cur, err
}

func (c *session) cursorMark(ctx context.Context, conn *pgx.Conn, cur cursor) (source.Mark, error) {
	query := fmt.Sprintf("SELECT (SELECT %[1]s FROM %[2]s WHERE %[1]s IS NOT NULL ORDER BY 1 DESC LIMIT 1)::text", sqltext.Name(c.Cursor), cur.Name)
	if err := conn.QueryRow(ctx, query).Scan(&cur.now.Highest); err != nil {
		return source.Mark{}, err
	}
	return cur.now.mark(cur.at)
}

func (c *session) cursorChanges(ctx context.Context, env source.Env, r source.Reader, want source.Request, probing bool) (changes source.Changes, err error) {
	was, err := stateOf(r.From)
	if err != nil {
		return changes, err
	}
	err = c.read(ctx, env.Moment.Snapshot, func(ctx context.Context, conn *pgx.Conn) error {
		cur, err := c.inspectCursor(ctx, conn)
		if err != nil {
			return err
		}
		condition, err := c.since(was, r.From.Server, cur)
		if err != nil {
			return err
		}
		if changes.Key, err = cur.now.naming(want).key(cur.now.Key); err != nil {
			return err
		}
		if probing {
			condition += " LIMIT 1"
		}
		changes.Object, changes.Rows, err = c.save(env.Scratch, cur.now.changeColumns(), func(to *spool) error {
			return to.query(ctx, conn, cur.now.written(cur.Name, condition))
		})
		if err == nil && changes.Rows > 0 {
			changes.Mark, err = c.cursorMark(ctx, conn, cur)
		}
		return err
	})
	return changes, err
}

// since returns the condition that a row may have been written after an earlier read.
func (c *session) since(was state, server string, cur cursor) (string, error) {
	added, err := was.leadsTo(cur.now)
	switch {
	case err != nil:
		return "", err
	case server != cur.at.Server:
		return "", gap("the server has started again, so it may have been restored")
	case cur.next < was.Unfinished || cur.next-was.Unfinished > math.MaxInt32/2:
		return "", gap("too many transactions have passed to tell old rows from new ones")
	}
	condition := fmt.Sprintf("age(xmin) BETWEEN 0 AND age('%d'::xid)", was.Unfinished%(1<<32))
	if was.Highest != nil {
		condition += fmt.Sprintf(" OR %s > %s", sqltext.Name(c.Cursor), literal(*was.Highest))
	}
	for _, oid := range added {
		condition += fmt.Sprintf(" OR tableoid = %d", oid)
	}
	return condition, nil
}

// literal quotes a text whatever standard_conforming_strings is.
func literal(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + "'"
}
