package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5"

	"github.com/atlas/atlas/internal/base/pg"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/source"
)

// Moment implements source.Follower.
func (s Source) Moment(ctx context.Context, env source.Env, r source.Reader, hold bool) (schedule.Moment, func(), error) {
	if !s.Log && !r.WantsSnapshot {
		return schedule.Moment{}, func() {}, nil
	}
	moments, release := database{r}.take(ctx, env.Getenv, hold)
	return moments[r.Block], release, moments[r.Block].Error.Err()
}

// Changes implements source.Follower.
func (s Source) Changes(ctx context.Context, env source.Env, r source.Reader, want source.Request, probing bool) (changes source.Changes, err error) {
	err = s.connect(env.Getenv, func(c *session) error {
		if s.Log {
			changes, err = c.logChanges(ctx, env, r, want, probing)
		} else {
			changes, err = c.cursorChanges(ctx, env, r, want, probing)
		}
		return err
	})
	return changes, err
}

// Snapshot implements source.Follower.
func (s Source) Snapshot(ctx context.Context, env source.Env, want source.Request) (o source.Object, mark source.Mark, err error) {
	err = s.connect(env.Getenv, func(c *session) error {
		return c.read(ctx, env.Moment.Snapshot, func(ctx context.Context, conn *pgx.Conn) (err error) {
			var name string
			if name, mark, err = c.mark(ctx, conn, env.Moment.LogPosition, want); err == nil {
				o, _, err = s.saveAll(ctx, conn, env.Scratch, "SELECT * FROM "+name)
			}
			return err
		})
	})
	return o, mark, err
}

// mark returns the table's name and the mark of the transaction's snapshot, unless changes could not go on from there.
func (c *session) mark(ctx context.Context, conn *pgx.Conn, at schedule.LogPosition, want source.Request) (name string, mark source.Mark, err error) {
	if !c.Log {
		cur, err := c.inspectCursor(ctx, conn)
		if err == nil {
			err = checkRequest(want, cur.now.Columns, cur.now.Key, nil)
		}
		if err == nil {
			mark, err = c.cursorMark(ctx, conn, cur)
		}
		return cur.Name, mark, err
	}
	s, err := inspectSetup(ctx, conn, c.Table)
	if err != nil {
		return "", mark, err
	}
	now := s.state()
	if now.Columns, err = describe(ctx, conn, "SELECT * FROM "+s.Name); err != nil {
		return "", mark, err
	}
	if err := checkRequest(want, now.Columns, now.Key, s.Generated); err != nil {
		return "", mark, err
	}
	now.Columns = slices.DeleteFunc(now.Columns, func(c column) bool { return slices.Contains(s.Generated, c.Name) })
	if s.Published == "" {
		at = schedule.LogPosition{}
	}
	mark, err = now.mark(at)
	return s.Name, mark, err
}

// Check implements source.Follower.
func (s Source) Check(ctx context.Context, env source.Env, r source.Reader) (found string, err error) {
	err = s.connect(env.Getenv, func(c *session) error {
		if found = s.label() + " can be followed by " + s.Cursor; s.Log {
			if found, err = c.checkLog(ctx, r); err != nil {
				return err
			}
		}
		return c.checkSnapshot(ctx, r.Want)
	})
	return found, err
}

// checkSnapshot fails as Snapshot would, before it reads a row.
func (c *session) checkSnapshot(ctx context.Context, want source.Request) error {
	return c.read(ctx, "", func(ctx context.Context, conn *pgx.Conn) error {
		name, _, err := c.mark(ctx, conn, schedule.LogPosition{}, want)
		if err == nil {
			_, err = conn.Exec(ctx, "SELECT * FROM "+name+" LIMIT 0")
		}
		return err
	})
}

func (c *session) checkLog(ctx context.Context, r source.Reader) (string, error) {
	s, err := c.setup(ctx, "")
	if err == nil {
		err = s.check()
	}
	if err != nil {
		return "", err
	}
	slot, err := c.slot(ctx, r.Slot)
	if err != nil {
		return "", err
	}
	conn, err := c.replication(ctx)
	if err != nil {
		return "", err
	}
	defer pg.Close(conn)
	found, needed := fmt.Sprintf("the slot %s retains %s", slot.Name, humanize.Bytes(uint64(slot.End-slot.Retained))), 1
	if slot.State != SlotReady {
		found = fmt.Sprintf("the slot %s is %s, so a run will make it", slot.Name, slot.State)
	}
	if slot.State == SlotMissing {
		needed++
	}
	if s.Slots-s.UsedSlots < needed {
		return "", fmt.Errorf("%d of the server's %d replication slots are used, and Atlas needs one more while it takes a snapshot: "+
			"ALTER SYSTEM SET max_replication_slots = %d; and restart the server", s.UsedSlots, s.Slots, s.UsedSlots+needed)
	}
	return c.label() + " can be followed through the log; " + found, nil
}
