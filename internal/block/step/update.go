package step

import (
	"context"
	"errors"
	"fmt"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/sql/incremental"
	"github.com/atlas/atlas/internal/table"
)

// Prepare follows a decision. It skips, and returns the zero T; or it advances by the inputs' changes; or it makes
// a full run. If advance asks for a fallback, the decision becomes one to reconcile, and full is called after all.
func Prepare[T any](env *Env, d *position.Decision, advance, full func() (T, error)) (change T, err error) {
	if env.Probing && d.Action != position.Skip {
		return change, ErrHasWork
	}
	switch d.Action {
	case position.Skip:
		// Another output of the block may have had more to do.
		if env.Result.Strategy == "" {
			env.Chose(Unchanged, "")
		}
		return change, nil
	case position.Advance:
		change, err = advance()
		reason, ok := FallbackReason(err)
		if !ok {
			return change, err
		}
		*d = position.Decision{Action: position.Reconcile, Reason: reason}
	}
	return full()
}

// Full returns an output's writer, and a query for all the rows that it should hold.
type Full func(ctx context.Context, env *Env, out *Output) (*table.Writer, string, error)

// Update brings a block's only output up to date, by one of the two ways as Prepare chooses.
// repeatable says that the full query can be evaluated more than once.
func (e *Env) Update(ctx context.Context, goal Goal, advance func(context.Context, *Env, *Output) (*table.Pending, error), full Full, repeatable bool) error {
	out, err := e.Output(ctx, goal)
	if err != nil {
		return err
	}
	pending, err := Prepare(e, &out.Decision, func() (*table.Pending, error) { return advance(ctx, e, out) }, func() (*table.Pending, error) {
		w, rows, err := full(ctx, e, out)
		if err != nil {
			return nil, err
		}
		return out.Recompute(ctx, w, rows, repeatable)
	})
	if err == nil && pending != nil && goal.Guard != nil {
		err = out.Check(*goal.Guard, pending)
	}
	if err != nil {
		return err
	}
	return out.Commit(ctx, pending)
}

// Fallback is an error that says why changes cannot be used, so that the step must reconcile.
// From verifying, it says why there is nothing to compare with.
type Fallback struct {
	Reason string
}

func (f *Fallback) Error() string { return f.Reason }

// Fallbackf formats a *Fallback.
func Fallbackf(format string, args ...any) error {
	return &Fallback{Reason: fmt.Sprintf(format, args...)}
}

// FallbackReason returns the reason to reconcile that an error stands for, if it stands for one.
func FallbackReason(err error) (string, bool) {
	if fallback, ok := errors.AsType[*Fallback](err); ok {
		return fallback.Reason, true
	}
	if errors.Is(err, table.ErrMismatch) {
		return err.Error(), true
	}
	return "", false
}

// OrFallback turns a failure to derive a change into a *Fallback. Running the query whole then either
// succeeds or shows the true error. Errors that have a class, and cancellation, stay as they are.
func OrFallback(ctx context.Context, err error) error {
	if obstacle, ok := errors.AsType[*incremental.Obstacle](err); ok {
		return &Fallback{Reason: obstacle.Reason}
	}
	if _, fallback := FallbackReason(err); err == nil || fallback || ctx.Err() != nil || fault.Of(err) != fault.Failed {
		return err
	}
	return &Fallback{Reason: fmt.Sprintf("deriving the change failed (%v)", err)}
}
