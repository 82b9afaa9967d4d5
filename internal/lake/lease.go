package lake

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/store"
)

const (
	leaseFile = "lease.json"
	// leaseAttempts bounds the races lost in one change of a lease.
	leaseAttempts = 10
)

// ErrLeaseLost means that a run's lease was broken, or expired and went to another run.
var ErrLeaseLost = errors.New("the run has lost its lease")

// Lease says which run of a pipeline is in progress. It spares runs wasted work; no write depends on it to be right.
type Lease struct {
	Format int    `json:"format"`
	Run    string `json:"run"`
	Mode   string `json:"mode"`
	// Holder says to people where the run is.
	Holder  string    `json:"holder"`
	Started time.Time `json:"started"`
	Expires time.Time `json:"expires"`
	// Process is nil for a run made of several processes.
	Process *Process `json:"process,omitempty"`
}

// Live reports whether the run may still be in progress. It is false for nil.
func (l *Lease) Live() bool {
	return l != nil && time.Now().Before(l.Expires) && !l.Process.abandoned(l.Run)
}

func (l *Lease) String() string {
	return fmt.Sprintf("run %s (%s) of %s, since %s", l.Run, l.Mode, l.Holder, l.Started.UTC().Format(time.RFC3339))
}

// Lease returns the lease, live or not, or nil.
func (f Folder) Lease(ctx context.Context) (*Lease, error) {
	lease, _, err := Load[*Lease](ctx, f, leaseFile)
	return lease, err
}

// Acquire stores the lease, and returns the dead one that it replaced, if any. Against a live one it fails with class fault.Busy.
// After another error the lease may have been stored, so the caller releases it.
func (f Folder) Acquire(ctx context.Context, lease Lease) (*Lease, error) {
	lease.Format = Format
	for range leaseAttempts {
		held, generation, err := Load[*Lease](ctx, f, leaseFile)
		if err != nil {
			return nil, err
		}
		if held.Live() {
			return nil, f.busy(held)
		}
		if _, err := Save(ctx, f, leaseFile, lease, generation); !errors.Is(err, store.ErrPrecondition) {
			return held, err
		}
	}
	return nil, fault.Busy.Errorf("pipeline %s is busy: other runs keep taking its lease first", f.Pipeline)
}

func (f Folder) busy(held *Lease) error {
	return fault.Busy.Errorf("pipeline %s is busy with %s; wait for it with run --wait; if it is dead, its lease expires at %s, or end that now with \"lease break %[1]s\"",
		f.Pipeline, held, held.Expires.UTC().Format(time.RFC3339))
}

// CheckIdle fails with class fault.Busy if a run is in progress.
func (f Folder) CheckIdle(ctx context.Context) error {
	held, err := f.Lease(ctx)
	if err == nil && held.Live() {
		return f.busy(held)
	}
	return err
}

// Renew makes a run's lease last for the term, unless it lacks less than slack of that, and returns when it expires.
// The steps of a run may call it at once. It fails with ErrLeaseLost if the lease is no longer the run's.
func (f Folder) Renew(ctx context.Context, run string, term, slack time.Duration) (expires time.Time, err error) {
	err = f.changeLease(ctx, run, func(lease *Lease, generation store.Generation) error {
		if expires = lease.Expires; time.Until(expires) > term-slack {
			return nil
		}
		lease.Expires = time.Now().UTC().Add(term)
		expires = lease.Expires
		_, err := Save(ctx, f, leaseFile, lease, generation)
		return err
	})
	return expires, err
}

// Release removes the lease if it is the run's.
func (f Folder) Release(ctx context.Context, run string) error {
	err := f.changeLease(ctx, run, func(_ *Lease, generation store.Generation) error { return f.Store.Delete(ctx, leaseFile, generation) })
	if errors.Is(err, ErrLeaseLost) {
		return nil
	}
	return err
}

func (f Folder) changeLease(ctx context.Context, run string, change func(*Lease, store.Generation) error) (err error) {
	for range leaseAttempts {
		lease, generation, loadErr := Load[*Lease](ctx, f, leaseFile)
		switch {
		case loadErr != nil:
			return loadErr
		case lease == nil:
			return fault.Overtaken.Errorf("%w, which was broken or had expired; run again", ErrLeaseLost)
		case lease.Run != run:
			return fault.Overtaken.Errorf("%w to %s", ErrLeaseLost, lease)
		}
		if err = change(lease, generation); !errors.Is(err, store.ErrPrecondition) {
			break
		}
	}
	return err
}

// Break removes the lease whoever holds it, even one that cannot be read. It returns the lease if it could be.
func (f Folder) Break(ctx context.Context) (*Lease, error) {
	lease, _ := f.Lease(ctx)
	return lease, f.Store.Delete(ctx, leaseFile, store.Current)
}
