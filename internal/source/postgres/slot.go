package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/source"
)

// Database stands for the one that a secret leads to, for its snapshots and slots.
func Database(secret string) Source { return Source{URLSecret: secret} }

func slotPrefix(owner source.Slot) string {
	return nameFor(owner.Pipeline, owner.Lake+"\x00"+owner.Pipeline)
}

// Slot is a replication slot as the server has it.
type Slot struct {
	Name string
	// State is SlotReady, SlotMissing or SlotLost.
	State string
	// Confirmed is the position from which it gives changes, Retained that from which the server keeps the log, and End the log's end.
	Confirmed, Retained, End pglogrepl.LSN
	// Server is as in a schedule.LogPosition.
	Server string

	owner source.Slot
}

// The states of a Slot.
const (
	SlotReady   = "ready"
	SlotMissing = "missing"
	SlotLost    = "lost"
)

// A slot that is still being made has no position, and counts as missing. Later versions give reasons for a loss that keep the log.
const slotQuery = `SELECT name, CASE WHEN wal_status = 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL OR plugin <> 'pgoutput' THEN 'lost'
		WHEN confirmed_flush_lsn IS NULL THEN 'missing' ELSE 'ready' END,
	coalesce(confirmed_flush_lsn, '0/0')::text, coalesce(restart_lsn, pg_current_wal_insert_lsn())::text, pg_current_wal_insert_lsn()::text, ` + serverID + `
	FROM (SELECT $1::text || '_' || oid FROM pg_database WHERE datname = current_database()) d(name) LEFT JOIN pg_replication_slots s ON slot_name = name`

func (c *session) slot(ctx context.Context, owner source.Slot) (s Slot, err error) {
	s.owner = owner
	err = c.read(ctx, "", func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, slotQuery, slotPrefix(owner)).Scan(&s.Name, &s.State, &s.Confirmed, &s.Retained, &s.End, &s.Server)
	})
	return s, err
}

// holds returns the position, or a gap unless the slot gives every change after it. The server would silently start later.
func (s Slot) holds(from schedule.LogPosition) (pglogrepl.LSN, error) {
	position, err := pglogrepl.ParseLSN(from.LSN)
	switch {
	case err != nil:
		return 0, gap("the table has no position in the log")
	case s.State != SlotReady:
		return 0, gap("the slot %s is %s", s.Name, s.State)
	case position < s.Confirmed:
		return 0, gap("the table's position %s lies below the slot's, %s, as in a restored lake", position, s.Confirmed)
	// A server that was put back to a copy of its disk has the slot, and uses the later positions for other changes.
	// Only a slot that was moved to the position shows that the log up to there is the one that was read.
	case position > s.End, from.Server != s.Server && position != s.Confirmed:
		return 0, gap("the server has started again with its slot before the table's position, so it may have been restored")
	}
	return position, nil
}

// call runs one of the functions that manage slots. Their names and positions need no quoting.
func call(ctx context.Context, conn *pgconn.PgConn, format string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, longWait())
	defer cancel()
	return conn.Exec(ctx, "SELECT "+fmt.Sprintf(format, args...)).Close()
}

// withSlot calls work with the slot as it is once no other connection of Atlas uses it.
func (c *session) withSlot(ctx context.Context, owner source.Slot, work func(*pgconn.PgConn, Slot) error) error {
	return c.inTurn(ctx, slotPrefix(owner), func(conn *pgconn.PgConn) error {
		s, err := c.slot(ctx, owner)
		if err != nil {
			return err
		}
		return work(conn, s)
	})
}

// Slot reads how the slot in the source's database stands.
func (s Source) Slot(ctx context.Context, getenv func(string) string, owner source.Slot) (slot Slot, err error) {
	err = s.connect(getenv, func(c *session) error {
		slot, err = c.slot(ctx, owner)
		return err
	})
	return slot, err
}

// DropSlot removes the slot in the source's database, and returns it as it was.
func (s Source) DropSlot(ctx context.Context, getenv func(string) string, owner source.Slot) (slot Slot, err error) {
	err = s.connect(getenv, func(c *session) error {
		return c.withSlot(ctx, owner, func(conn *pgconn.PgConn, found Slot) error {
			if slot = found; slot.State == SlotMissing {
				return nil
			}
			return call(ctx, conn, "pg_drop_replication_slot('%s')", slot.Name)
		})
	})
	return slot, err
}

// RenameSlot gives the slot in the source's database another owner. It can be repeated.
func (s Source) RenameSlot(ctx context.Context, getenv func(string) string, from, to source.Slot) error {
	return s.connect(getenv, func(c *session) error {
		return c.withSlot(ctx, from, func(conn *pgconn.PgConn, old Slot) error {
			renamed, err := c.slot(ctx, to)
			if err != nil || old.State == SlotMissing {
				return err
			}
			if old.State == SlotReady && renamed.State == SlotMissing {
				if err := call(ctx, conn, "pg_copy_logical_replication_slot('%s', '%s')", old.Name, renamed.Name); err != nil {
					return err
				}
			}
			return call(ctx, conn, "pg_drop_replication_slot('%s')", old.Name)
		})
	})
}

// AdvanceSlots moves the slot in each of the readers' databases to the slowest of them.
func AdvanceSlots(ctx context.Context, getenv func(string) string, owner source.Slot, readers []source.Reader) (err error) {
	failed := map[string]schedule.Moment{}
	databases := byDatabase(ctx, getenv, readers, failed)
	for _, m := range failed {
		err = m.Error.Err()
	}
	for _, db := range databases {
		err = errors.Join(err, Database(sourceOf(db[0]).URLSecret).connect(getenv, func(c *session) error { return c.advance(ctx, owner, db, readers, failed) }))
	}
	return err
}

// advance leaves out a reader without a mark, which will take a snapshot. One whose server did not answer counts if its mark is from this one.
func (c *session) advance(ctx context.Context, owner source.Slot, db database, readers []source.Reader, failed map[string]schedule.Moment) error {
	// A role that was refused the log has no slot, and may not ask for a turn.
	if slot, err := c.slot(ctx, owner); err != nil || slot.State != SlotReady {
		return err
	}
	return c.withSlot(ctx, owner, func(conn *pgconn.PgConn, slot Slot) error {
		slowest := slot.End
		for _, r := range readers {
			own := slices.ContainsFunc(db, func(other source.Reader) bool { return other.Block == r.Block })
			if r.From == nil || !own && (failed[r.Block].Error == nil || r.From.Server != slot.Server) {
				continue
			}
			position, err := slot.holds(r.From.LogPosition)
			if _, behind := errors.AsType[*source.Gap](err); behind {
				return nil
			}
			slowest = min(slowest, position)
		}
		if slowest <= slot.Confirmed {
			return nil
		}
		return call(ctx, conn, "pg_replication_slot_advance('%s', '%s')", slot.Name, slowest)
	})
}
