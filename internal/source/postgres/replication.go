package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/atlas/atlas/internal/base/pg"
)

const (
	// A connection that waits for its turn asks ever less often.
	firstPoll, lastPoll = 5 * time.Millisecond, 500 * time.Millisecond
	// pingInterval is how often the server is asked how far it has read.
	pingInterval = 250 * time.Millisecond
	// farewell bounds the wait for the server to end a connection. It does not listen while it sends a large transaction.
	farewell = 250 * time.Millisecond
)

// longWait bounds a command that shows no progress, such as one that waits for the application's open transactions.
func longWait() time.Duration { return 10 * pg.Patience }

// replication opens a connection that takes replication commands as well as SQL.
func (c *session) replication(ctx context.Context) (*pgconn.PgConn, error) {
	settings := append([]string{"statement_timeout = 0", "idle_in_transaction_session_timeout = 0", "lock_timeout = 0"}, printing...)
	return c.client.Replication(ctx, "SET "+strings.Join(settings, "; SET "))
}

// inTurn calls work with a replication connection, while no other of Atlas uses the slot. It may call it again.
func (c *session) inTurn(ctx context.Context, prefix string, work func(*pgconn.PgConn) error) error {
	err := pg.Retry(ctx, func(ctx context.Context) error {
		conn, err := c.replication(ctx)
		if err != nil {
			return err
		}
		defer hangUp(conn)
		if err := awaitTurn(ctx, conn, prefix); err != nil {
			return err
		}
		return work(conn)
	})
	return explainSlots(err)
}

// hangUp tells the server to end a connection that may still be streaming, and reads on until it has. Closing with unread
// data resets the connection, which a tunnel such as Dagger's does not pass on: the server would keep the slot until it times out.
func hangUp(conn *pgconn.PgConn) {
	defer pg.Close(conn)
	if conn.IsClosed() || conn.Conn().SetDeadline(time.Now().Add(farewell)) != nil {
		return
	}
	if conn.Frontend().Send(&pgproto3.Terminate{}); conn.Frontend().Flush() == nil {
		_, _ = io.Copy(io.Discard, conn.Conn())
	}
}

func explainSlots(err error) error {
	switch pg.Code(err) {
	case "55006":
		return fmt.Errorf("%w: only Atlas may read that slot, so stop the other program", err)
	case "53400":
		return fmt.Errorf("%w: Atlas needs one slot, and another while it takes a snapshot, so drop one that is not used, or raise max_replication_slots", err)
	default:
		return err
	}
}

// awaitTurn takes a lock that ends with the connection. Its holder has deadlines of its own, and the server ends a silent one.
func awaitTurn(ctx context.Context, conn *pgconn.PgConn, prefix string) error {
	for poll := firstPoll; ; poll = min(poll+poll/2, lastPoll) {
		asking, cancel := context.WithTimeout(ctx, pg.Patience)
		results, err := conn.Exec(asking, "SELECT pg_try_advisory_lock(hashtext('"+prefix+"'))").ReadAll()
		if cancel(); err != nil || string(results[0].Rows[0][0]) == "t" {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(poll):
		}
	}
}

// errEnough ends a stream early.
var errEnough = errors.New("no more changes are wanted")

// stream hands over the messages of the transactions that commit from one position up to another. It does not move the slot.
func stream(ctx context.Context, conn *pgconn.PgConn, slot, publication string, from, to pglogrepl.LSN, handle func(pglogrepl.Message) error) error {
	starting, cancel := context.WithTimeout(ctx, pg.Patience)
	defer cancel()
	err := pglogrepl.StartReplication(starting, conn, slot, from, pglogrepl.StartReplicationOptions{
		Mode: pglogrepl.LogicalReplication, PluginArgs: []string{"proto_version '1'", "publication_names '" + publication + "'"},
	})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	var received atomic.Int64
	pinged, expired := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(pinged)
		stop(ping(ctx, conn, &received))
	}()
	// A context for each message would cost more than the message.
	context.AfterFunc(ctx, func() {
		defer close(expired)
		_ = conn.Conn().SetDeadline(time.Now())
	})
	err = receive(conn, to, &received, handle)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	stop(nil)
	<-pinged
	<-expired
	return err
}

// ping keeps the stream alive, confirms nothing, and fails if the server falls silent.
func ping(ctx context.Context, conn *pgconn.PgConn, received *atomic.Int64) error {
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for seen, since := received.Load(), time.Now(); time.Since(since) < pg.Patience; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		// The reader reports a connection that has failed.
		_ = pglogrepl.SendStandbyStatusUpdate(ctx, conn, pglogrepl.StandbyStatusUpdate{ReplyRequested: true})
		if now := received.Load(); now != seen {
			seen, since = now, time.Now()
		}
	}
	return fmt.Errorf("the server's process %d sent nothing for %s: have the server's owner end it, and run again", conn.PID(), pg.Patience)
}

func receive(conn *pgconn.PgConn, to pglogrepl.LSN, received *atomic.Int64, handle func(pglogrepl.Message) error) error {
	for inside := false; ; {
		packet, err := conn.ReceiveMessage(context.Background())
		if err != nil {
			return err
		}
		received.Add(1)
		var data []byte
		switch p := packet.(type) {
		case *pgproto3.ErrorResponse:
			return pgconn.ErrorResponseToPgError(p)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return fmt.Errorf("the server ended the stream: %w", pgconn.ErrConnClosed)
		case *pgproto3.CopyData:
			data = p.Data
		default:
			continue
		}
		if data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
			// It says how far the server has decoded and sent.
			if alive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:]); err != nil || !inside && alive.ServerWALEnd >= to {
				return err
			}
			continue
		}
		record, err := pglogrepl.ParseXLogData(data[1:])
		if err != nil {
			return err
		}
		message, err := pglogrepl.Parse(record.WALData)
		if err != nil {
			return err
		}
		switch m := message.(type) {
		case *pglogrepl.BeginMessage:
			if inside = true; m.FinalLSN >= to {
				return nil
			}
		case *pglogrepl.CommitMessage:
			inside = false
		default:
			if err := handle(message); err != nil {
				return err
			}
		}
	}
}
