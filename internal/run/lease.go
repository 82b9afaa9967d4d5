package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

const (
	// defaultLeaseTerm is how long a lease outlives the last sign of its run.
	defaultLeaseTerm = 2 * time.Minute
	minLeaseTerm     = time.Second
	// renewals is how often a lease is renewed within one term.
	renewals = 4
	// A waiting run looks at the lease ever less often.
	firstPoll, lastPoll = 100 * time.Millisecond, 5 * time.Second
	// cleanupTimeout bounds the writes that follow a failure or a cancellation.
	cleanupTimeout = 10 * time.Second
)

// leaseTerm is zero for a run that takes no lease.
func (r *Runner) leaseTerm(o schedule.Options) (time.Duration, error) {
	switch setting := r.Getenv("ATLAS_LEASE"); {
	case o.DryRun || setting == "off":
		return 0, nil
	case setting == "":
		return defaultLeaseTerm, nil
	default:
		term, err := schedule.ParseDuration(setting)
		if err != nil || term < minLeaseTerm {
			return 0, fault.Usage.Errorf(`ATLAS_LEASE is %q, and must be "off" or a length of time of at least 1s`, setting)
		}
		return term, nil
	}
}

// Identity says to people who and where this process is.
func (r *Runner) Identity() string {
	if id := r.Getenv("GITHUB_RUN_ID"); id != "" {
		return fmt.Sprintf("%s/%s/actions/runs/%s", r.Getenv("GITHUB_SERVER_URL"), r.Getenv("GITHUB_REPOSITORY"), id)
	}
	host, _ := os.Hostname()
	if user := r.Getenv("USER"); user != "" {
		return user + "@" + host
	}
	return cmp.Or(host, "an unnamed host")
}

// awaitTurn lets a run start: it gives the run its id and takes the lease, waiting for it if asked.
// It returns the pause instead, if there is one. own is nil for a run made of several processes.
func (r *Runner) awaitTurn(ctx context.Context, folder lake.Folder, run *schedule.Run, o schedule.Options, own *inProcess) (*schedule.Pause, error) {
	term, err := r.leaseTerm(o)
	if err != nil {
		return nil, err
	}
	wait, err := o.WaitTime()
	if err != nil {
		return nil, err
	}
	deadline := time.Now().Add(wait)
	for poll := firstPoll; ; poll = min(2*poll, lastPoll) {
		if pause, err := folder.Paused(ctx); err != nil || pause != nil && !o.DryRun {
			return pause, err
		}
		run.Started = time.Now().UTC()
		run.ID = lake.NewRunID(run.Started)
		if term == 0 {
			return nil, nil
		}
		err := r.acquire(ctx, folder, run, term, own)
		if fault.Of(err) != fault.Busy || !time.Now().Before(deadline) {
			return nil, err
		}
		if poll == firstPoll && r.Notify != nil {
			held, _ := folder.Lease(ctx)
			if held != nil {
				r.Notify(fmt.Sprintf("%s: waiting up to %s for %s", folder.Pipeline, o.Wait, held))
			}
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(min(poll, time.Until(deadline))):
		}
	}
}

func (r *Runner) acquire(ctx context.Context, folder lake.Folder, run *schedule.Run, term time.Duration, own *inProcess) error {
	lease := lake.Lease{Run: run.ID, Mode: run.Mode, Holder: "steps begun by " + r.Identity(), Started: run.Started, Expires: run.Started.Add(term)}
	if own != nil {
		lease.Process = own.start(run.ID)
		lease.Holder = fmt.Sprintf("%s, process %d", r.Identity(), lease.Process.PID)
	}
	dead, err := folder.Acquire(ctx, lease)
	if fault.Of(err) == fault.Busy {
		return err
	}
	run.Lease = &schedule.Lease{Seconds: term.Seconds(), Expires: lease.Expires}
	if err != nil {
		release(ctx, folder, run)
		return err
	}
	if dead != nil {
		// Status shows the run as abandoned even if this fails.
		_ = folder.Abandon(ctx, dead.Run)
		r.announceKilled(ctx, r.Pipelines[folder.Pipeline], dead.Run)
	}
	return nil
}

// Exclusively calls work while it holds the leases of some pipelines, which may be other binaries'. mode says what for.
// It refuses a pipeline of this binary that is paused.
func (r *Runner) Exclusively(ctx context.Context, pipelines []string, mode, wait string, work func(context.Context) error) error {
	// Taken in order, the leases of two callers cannot wait for each other.
	for _, name := range slices.Sorted(slices.Values(pipelines)) {
		folder, run := r.Lake.Folder(name), &schedule.Run{Header: schedule.Header{Mode: mode}}
		own := &inProcess{runner: r, end: func() {}}
		defer func() { own.end() }()
		pause, err := r.awaitTurn(ctx, folder, run, schedule.Options{Wait: wait}, own)
		if err != nil {
			return err
		}
		if pause != nil && r.Pipelines[name] != nil {
			return fault.Usage.Errorf("pipeline %[1]s is %[2]s, and %[3]s must run its blocks: resume %[1]s first", name, pause, mode)
		}
		defer release(ctx, folder, run)
		kept, stop := keepLease(ctx, folder, run)
		defer stop()
		ctx = kept
	}
	return Stopped(ctx, work(ctx))
}

// cleanupContext returns a context for the last writes of a run, which cancelling the run does not end.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
}

// release gives up the run's lease. One that stays behind expires.
func release(ctx context.Context, folder lake.Folder, run *schedule.Run) {
	if run.Lease != nil {
		ctx, cancel := cleanupContext(ctx)
		defer cancel()
		_ = folder.Release(ctx, run.ID)
	}
}

// keepLease renews the run's lease until stop is called. The context ends if the lease turns out to be lost.
// A run that is young makes no request.
func keepLease(ctx context.Context, folder lake.Folder, run *schedule.Run) (_ context.Context, stop func()) {
	if run == nil || run.Lease == nil {
		return ctx, func() {}
	}
	term := max(time.Duration(run.Lease.Seconds*float64(time.Second)), minLeaseTerm)
	interval := term / renewals
	ctx, cancel := context.WithCancelCause(ctx)
	// renew returns how long it is until the next renewal.
	renew := func() time.Duration {
		expires, err := folder.Renew(ctx, run.ID, term, interval)
		if errors.Is(err, lake.ErrLeaseLost) {
			cancel(err)
		}
		if err != nil {
			return interval / renewals
		}
		return min(time.Until(expires)-term+interval, interval)
	}
	next := min(time.Until(run.Lease.Expires)-term+interval, interval)
	if next <= 0 {
		next = renew()
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(next):
				next = renew()
			}
		}
	}()
	return ctx, func() {
		cancel(nil)
		<-done
	}
}

// inProcess executes the runs that take place wholly in this process, whose leases can therefore name it.
type inProcess struct {
	runner *Runner
	// end ends the current run. Runs begin and finish in one goroutine.
	end func()
}

func (p *inProcess) Execute(ctx context.Context, request schedule.Request) (schedule.Response, error) {
	return p.runner.execute(ctx, request, p), nil
}

func (p *inProcess) Hold(ctx context.Context, request schedule.Request) (schedule.Response, func(), error) {
	return p.runner.Hold(ctx, request)
}

func (p *inProcess) start(run string) (process *lake.Process) {
	p.end()
	process, p.end = lake.StartInProcess(run)
	return process
}
