// Package ledger makes a target of something that can only be sent rows, by keeping its position in the lake.
//
// A load is noted before its first row goes out. Without that, a row that a failed load had sent, and that was
// deleted before the next one, would be in no net change, and the receiver would keep it for ever.
package ledger

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/records"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/sink"
)

// neverLoaded is the version that the ledger holds while a first load is being sent.
const neverLoaded = -1

// Send delivers a whole load, or fails. Its sequence is above that of every other load that was begun before it.
// A keyed load that is sent again keeps its sequence.
type Send func(ctx context.Context, load sink.Load, sequence int64) error

type target struct {
	host   string
	ledger sink.Ledger
	send   Send
}

// Target returns a target that delivers each load at least once.
func Target(host string, env sink.Env, send Send) (sink.Target, error) {
	if env.Ledger == nil {
		return nil, errors.New(host + " needs a ledger for its position")
	}
	return &target{host: host, ledger: env.Ledger, send: send}, nil
}

func (t *target) Host() string { return t.host }
func (t *target) Close() error { return nil }

func (*target) Ping(context.Context) error { return nil }

func (*target) Export(context.Context, schema.Schema, string) (*sink.Position, error) {
	return nil, errors.ErrUnsupported
}

// InLake is unset: a copy of the lake takes the position along, but not the receiver.
func (t *target) InLake() bool { return false }

// split separates what the ledger holds into the position that was reached and the load that was last begun.
func split(stored *sink.Position) (*sink.Position, sink.Sending) {
	switch {
	case stored == nil:
		return nil, sink.Sending{}
	case stored.Version == neverLoaded:
		return nil, stored.Sending
	}
	reached := *stored
	reached.Sending = sink.Sending{}
	return &reached, stored.Sending
}

func identify(to sink.Position, replace bool) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d %q %d %t", to.Lake, to.Table, to.TableID, to.Version, to.Stamp, to.Definition, replace))
	return fmt.Sprintf("%x", sum[:12])
}

func (t *target) State(ctx context.Context) (sink.State, error) {
	stored, err := t.ledger.Load(ctx)
	if err != nil {
		return sink.State{}, err
	}
	reached, sending := split(stored)
	state := sink.State{Position: reached, Exists: reached != nil && sending.Unfinished == ""}
	if reached != nil && sending.Unfinished != "" {
		state.Resumes = func(to sink.Position) bool { return sending.Unfinished == identify(to, false) }
	}
	return state, nil
}

func (t *target) Apply(ctx context.Context, load sink.Load) error {
	if err := t.apply(ctx, load); err != nil {
		return fmt.Errorf("%s: %w", t.host, err)
	}
	return nil
}

func (t *target) apply(ctx context.Context, load sink.Load) error {
	if _, err := load.KeySchema(); err != nil {
		return err
	}
	stored, err := t.ledger.Load(ctx)
	if err != nil {
		return err
	}
	reached, sending := split(stored)
	if err := load.CheckFrom(reached); err != nil {
		return err
	}
	id := identify(load.To, load.Replace)
	if sending.Unfinished != "" && sending.Unfinished != id && !load.Replace {
		return fault.Overtaken.Errorf("another load was sent in part, so changes alone cannot bring the receiver up to date: run again")
	}
	rows, err := records.Count(slices.Concat(load.Deletes, load.Upserts))
	if err != nil {
		return err
	}
	if rows > 0 || load.Replace {
		// Rows without a key may come in another order this time, so their load starts afresh.
		if sending.Unfinished != id || len(load.Key) == 0 {
			if stored, err = t.begin(ctx, stored, load, id); err != nil {
				return err
			}
			sending = stored.Sending
		}
		if err := t.send(ctx, load, sending.Sequence); err != nil {
			return err
		}
	}
	done := load.To
	done.Sending = sink.Sending{Sequence: sending.Sequence}
	return t.ledger.Swap(ctx, stored, done)
}

// begin takes the sequence from the clock, so that it also grows across a lake that was restored or rebuilt.
func (t *target) begin(ctx context.Context, stored *sink.Position, load sink.Load, id string) (*sink.Position, error) {
	begun := sink.Position{Lake: load.To.Lake, Table: load.To.Table, Version: neverLoaded}
	if stored != nil {
		begun = *stored
	}
	begun.Sending = sink.Sending{Sequence: max(begun.Sending.Sequence+1, time.Now().UnixMicro()), Unfinished: id}
	return &begun, t.ledger.Swap(ctx, stored, begun)
}
