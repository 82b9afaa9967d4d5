package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/pg"
	"github.com/atlas/atlas/internal/source"
)

// setup reads and checks what the log depends on, in a snapshot if one is named.
func (c *session) setup(ctx context.Context, snapshot string) (s setup, err error) {
	err = c.read(ctx, snapshot, func(ctx context.Context, conn *pgx.Conn) error {
		s, err = inspectSetup(ctx, conn, c.Table)
		return err
	})
	return s, err
}

// logChanges saves the log's changes up to the moment, and then the rows of new partitions, which may have been attached with some.
func (c *session) logChanges(ctx context.Context, env source.Env, r source.Reader, want source.Request, probing bool) (changes source.Changes, err error) {
	at := env.Moment
	end, err := pglogrepl.ParseLSN(at.LSN)
	if err != nil || at.Gap != "" {
		return changes, &source.Gap{Reason: cmp.Or(at.Gap, "the log does not lead to the snapshot")}
	}
	was, err := stateOf(r.From)
	if err != nil {
		return changes, err
	}
	now, name := was, ""
	var added []uint32
	if at.Snapshot != "" || at.Checked != r.From.LSN {
		s, err := c.setup(ctx, at.Snapshot)
		if err != nil {
			return changes, err
		}
		now, name = s.state(), s.Name
		now.Columns = was.Columns
		if added, err = was.leadsTo(now); err != nil {
			return changes, err
		}
		if len(added) > 0 && at.Snapshot == "" {
			return changes, gap("the source has a new partition")
		}
	}
	names := now.naming(want)
	changes.Altered = len(added) > 0
	if changes.Key, err = names.key(now.Key); err != nil {
		return changes, err
	}
	err = c.withSlot(ctx, r.Slot, func(conn *pgconn.PgConn, slot Slot) error {
		start, err := slot.holds(r.From.LogPosition)
		switch {
		case err != nil:
			return err
		case slot.Server != at.Server || start > end:
			return fault.Overtaken.Errorf("overtaken: the server has started again, or another run has read further, since this run began; run again")
		}
		changes.Object, changes.Rows, err = c.save(env.Scratch, now.changeColumns(), func(to *spool) error {
			d := newDecoder(now, names, to)
			changes.Unchanged = d.unchanged
			if err := c.decode(ctx, conn, slot, start, end, d, probing); err != nil {
				return err
			}
			return c.addPartitions(ctx, at.Snapshot, now, name, added, to)
		})
		return err
	})
	if err == nil {
		changes.Mark, err = now.mark(at.LogPosition)
	}
	return changes, err
}

func (c *session) decode(ctx context.Context, conn *pgconn.PgConn, slot Slot, start, end pglogrepl.LSN, d *decoder, probing bool) error {
	if start == end {
		return nil
	}
	err := stream(ctx, conn, slot.Name, d.Publication, start, end, func(m pglogrepl.Message) error {
		if probing && d.to.rows > 0 {
			return errEnough
		}
		return d.handle(m)
	})
	switch code := pg.Code(err); {
	// The slot was invalidated, a part of the log is gone, the publication was not there for all of it,
	// or a text that may have been mended since is not Unicode.
	case slices.Contains([]string{"55000", "58P01", "42704", "22021", "22P05"}, code), fault.Of(err) == fault.Rejected:
		return gap("the log cannot be read (%v)", err)
	case err != nil && !errors.Is(err, errEnough):
		return err
	}
	// Another program may have moved the slot just before the stream took it.
	after, err := c.slot(ctx, slot.owner)
	if err == nil && (after.State != SlotReady || after.Confirmed > start) {
		return gap("the slot %s was moved past the table's position", slot.Name)
	}
	return err
}

// addPartitions reads through the whole table, since that is what the role may read.
func (c *session) addPartitions(ctx context.Context, snapshot string, s state, table string, partitions []uint32, to *spool) error {
	if len(partitions) == 0 {
		return nil
	}
	// After a retry, rows that were added already are written again, which does no harm.
	return c.read(ctx, snapshot, func(ctx context.Context, conn *pgx.Conn) error {
		for _, oid := range partitions {
			var bounds string
			if err := conn.QueryRow(ctx, "SELECT coalesce(pg_get_partition_constraintdef($1::oid), 'true')", oid).Scan(&bounds); err != nil {
				return err
			}
			if err := to.query(ctx, conn, s.written(table, bounds)); err != nil {
				return err
			}
		}
		return nil
	})
}
