package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/atlas/atlas/internal/base/pg"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/source"
)

// Moments gives the readers of each database one moment, by block. One that is alone in its database gets the zero Moment.
// Without hold, it returns nil where a snapshot would be needed.
func Moments(ctx context.Context, getenv func(string) string, readers []source.Reader, hold bool) (_ map[string]schedule.Moment, release func()) {
	all := map[string]schedule.Moment{}
	var releases []func()
	for _, db := range byDatabase(ctx, getenv, readers, all) {
		if len(db) == 1 {
			all[db[0].Block] = schedule.Moment{}
			continue
		}
		moments, release := db.take(ctx, getenv, hold)
		if moments == nil {
			return nil, release
		}
		maps.Copy(all, moments)
		releases = append(releases, release)
	}
	return all, func() {
		for _, release := range releases {
			release()
		}
	}
}

// database is the readers of one.
type database []source.Reader

func sourceOf(r source.Reader) Source { return r.Source.(Source) }

// byDatabase asks the servers which secrets lead to the same database. A reader whose server does not answer gets its error in failed.
func byDatabase(ctx context.Context, getenv func(string) string, readers []source.Reader, failed map[string]schedule.Moment) map[string]database {
	bySecret, found := map[string]database{}, map[string]database{}
	for _, r := range readers {
		bySecret[sourceOf(r).URLSecret] = append(bySecret[sourceOf(r).URLSecret], r)
	}
	if len(bySecret) == 1 {
		return bySecret
	}
	for _, name := range slices.Sorted(maps.Keys(bySecret)) {
		var id string
		db := bySecret[name]
		err := Database(name).connect(getenv, func(c *session) error {
			return c.read(ctx, "", func(ctx context.Context, conn *pgx.Conn) error {
				return conn.QueryRow(ctx, "SELECT "+serverID).Scan(&id)
			})
		})
		if err != nil {
			db.give(failed, schedule.Moment{Error: schedule.NewError(err)})
			continue
		}
		found[id] = append(found[id], db...)
	}
	return found
}

// give gives a moment to the readers that have not failed.
func (db database) give(moments map[string]schedule.Moment, m schedule.Moment) {
	for _, r := range db {
		own, was := m, moments[r.Block]
		if own.Gap = was.Gap; r.From != nil && m.Snapshot == "" {
			own.Checked = r.From.LSN
		}
		if was.Error == nil {
			moments[r.Block] = own
		}
	}
}

// taking is the taking of one database's moment.
type taking struct {
	// sessions holds those of the readers of the log, by secret.
	sessions map[string]*session
	moments  map[string]schedule.Moment
	end      schedule.LogPosition
	// leader is a reader of the log whose position must meet the snapshot, if there is one.
	leader *source.Reader
	// snapshot is set if some reader needs one.
	snapshot bool
}

// take returns nil if a snapshot is needed and hold is not set.
func (db database) take(ctx context.Context, getenv func(string) string, hold bool) (_ map[string]schedule.Moment, release func()) {
	t := taking{sessions: map[string]*session{}, moments: map[string]schedule.Moment{}}
	defer func() {
		for _, c := range t.sessions {
			c.client.Close()
		}
	}()
	release = func() {}
	if !hold && slices.ContainsFunc(db, func(r source.Reader) bool { return r.From == nil || r.WantsSnapshot || !sourceOf(r).Log }) {
		return nil, release
	}
	for _, r := range db {
		if err := t.admit(ctx, getenv, r, hold); err != nil {
			t.moments[r.Block] = schedule.Moment{Error: schedule.NewError(err)}
		}
	}
	moment := schedule.Moment{LogPosition: t.end}
	switch {
	case t.snapshot && !hold:
		return nil, release
	case t.snapshot:
		holder := db[slices.IndexFunc(db, func(r source.Reader) bool { return t.moments[r.Block].Error == nil })]
		if t.leader != nil {
			holder = *t.leader
		}
		c, err := Database(sourceOf(holder).URLSecret).open(getenv)
		if err == nil {
			moment, release, err = c.hold(ctx, t.leader)
			err = c.explain(err)
		}
		moment.Error = schedule.NewError(err)
	}
	db.give(t.moments, moment)
	return t.moments, release
}

// admit finds out whether a reader needs a snapshot, and with hold, publishes its table.
func (t *taking) admit(ctx context.Context, getenv func(string) string, r source.Reader, hold bool) (err error) {
	s := sourceOf(r)
	if !s.Log || r.Passive && r.From == nil {
		t.snapshot = true
		return nil
	}
	if t.sessions[s.URLSecret] == nil {
		c, err := s.open(getenv)
		if err != nil {
			return err
		}
		t.sessions[s.URLSecret] = c
	}
	c := t.sessions[s.URLSecret]
	c.Source = s
	defer func() { err = c.explain(err) }()
	// Read after the log's end, the catalog shows every change of the table before that.
	if t.end.LSN == "" {
		if t.end, err = c.logEnd(ctx); err != nil {
			return err
		}
	}
	found, err := c.setup(ctx, "")
	if err == nil {
		err = found.check()
	}
	if err != nil {
		return err
	}
	added, err := c.continues(ctx, r, found)
	missing, broken := errors.AsType[*source.Gap](err)
	if broken {
		t.moments[r.Block] = schedule.Moment{Gap: missing.Reason}
	} else if err != nil {
		return err
	}
	if hold && !r.Passive && broken {
		// A table that cannot be read is not published, and makes the server keep no log.
		if err = c.checkSnapshot(ctx, r.Want); err == nil && found.Published == "" {
			err = c.publish(ctx)
		}
		if err != nil {
			return err
		}
	}
	if t.snapshot = t.snapshot || broken || len(added) > 0 || r.WantsSnapshot; !r.Passive || !broken {
		t.leader = &r
	}
	return nil
}

// continues returns a gap unless the log leads on from the reader's mark, and otherwise the table's new partitions.
func (c *session) continues(ctx context.Context, r source.Reader, found setup) ([]uint32, error) {
	if r.From == nil {
		return nil, gap("the table has no position in the log")
	}
	was, err := stateOf(r.From)
	if err != nil {
		return nil, err
	}
	slot, err := c.slot(ctx, r.Slot)
	if err == nil {
		_, err = slot.holds(r.From.LogPosition)
	}
	if err != nil {
		return nil, err
	}
	return was.leadsTo(found.state())
}

// logEnd returns a position after every commit so far, which the server is sure to write out.
func (c *session) logEnd(ctx context.Context) (end schedule.LogPosition, err error) {
	// The end may lie in a record that waits in memory, or after a page's header. An empty transaction's commit carries the log past it.
	err = c.read(ctx, "", func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT CASE WHEN pg_is_in_recovery() THEN '' ELSE (
			SELECT lsn::text || CASE WHEN lsn > pg_current_wal_flush_lsn() THEN left(txid_current()::text, 0) ELSE '' END FROM pg_current_wal_insert_lsn() lsn) END, `+serverID).
			Scan(&end.LSN, &end.Server)
	})
	return end, err
}

// hold exports a snapshot, which lasts until release. With a leader it comes from a slot, which alone tells its position in the log.
func (c *session) hold(ctx context.Context, leader *source.Reader) (m schedule.Moment, release func(), err error) {
	release = func() {}
	if leader == nil {
		m.Snapshot, err = c.client.ExportSnapshot(ctx)
		if err == nil {
			release = c.client.Close
		}
		return m, release, err
	}
	defer c.client.Close()
	slot, err := c.slot(ctx, leader.Slot)
	if err != nil {
		return m, release, err
	}
	lasting := slot.State != SlotReady && !leader.Passive
	if lasting && slot.State == SlotLost {
		err = c.withSlot(ctx, leader.Slot, func(conn *pgconn.PgConn, slot Slot) error {
			if slot.State != SlotLost {
				return nil
			}
			return call(ctx, conn, "pg_drop_replication_slot('%s')", slot.Name)
		})
	}
	if err == nil && lasting {
		m, release, err = c.createSlot(ctx, slot.Name, false)
	}
	// Another block may have made the slot meanwhile.
	if !lasting || pg.Code(err) == "42710" {
		m, release, err = c.createSlot(ctx, "atlas_snapshot_"+strings.ToLower(rand.Text()), true)
	}
	m.Server = slot.Server
	return m, release, explainSlots(err)
}

// createSlot waits for the transactions that are writing.
func (c *session) createSlot(ctx context.Context, name string, temporary bool) (m schedule.Moment, release func(), err error) {
	release = func() {}
	err = pg.Retry(ctx, func(ctx context.Context) error {
		conn, err := c.replication(ctx)
		if err != nil {
			return err
		}
		waiting, cancel := context.WithTimeout(ctx, longWait())
		defer cancel()
		made, err := pglogrepl.CreateReplicationSlot(waiting, conn, name, "pgoutput", pglogrepl.CreateReplicationSlotOptions{
			Temporary: temporary, SnapshotAction: "EXPORT_SNAPSHOT", Mode: pglogrepl.LogicalReplication,
		})
		if err == nil {
			m.LSN, m.Snapshot, release = made.ConsistentPoint, made.SnapshotName, func() { pg.Close(conn) }
			return nil
		}
		if pg.Close(conn); waiting.Err() != nil && ctx.Err() == nil {
			return fmt.Errorf("a snapshot must wait for the server's writing transactions, and one has been open for over %s: "+
				"find it in pg_stat_activity or pg_prepared_xacts, end it, and run again", longWait())
		}
		return err
	})
	return m, release, err
}
