// Package retry repeats calls to outside services while their faults can pass.
package retry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Attempts is how often Do calls a function that keeps failing. The pauses add up to about 13 seconds.
const Attempts = 8

const firstPause = 100 * time.Millisecond

// Do calls fn until it succeeds, fails with an error that transient does not accept, or has failed Attempts times.
// The pauses double, with jitter. The error wraps fn's last, and the context's if that ended the attempts.
// Each attempt's deadline is up to fn, which knows how long its work may take.
func Do(ctx context.Context, transient func(error) bool, fn func(ctx context.Context) error) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier = firstPause, 2
	var last error
	var attempts int
	_, _ = backoff.Retry(ctx, func() (struct{}, error) {
		attempts++
		if last = fn(ctx); last != nil && !transient(last) {
			return struct{}{}, backoff.Permanent(last)
		}
		return struct{}{}, last
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(Attempts), backoff.WithMaxElapsedTime(0))
	switch {
	case last == nil:
		return nil
	case ctx.Err() != nil && !errors.Is(last, ctx.Err()):
		return fmt.Errorf("%w (%w)", ctx.Err(), last)
	case attempts == Attempts:
		return fmt.Errorf("%w (gave up after %d attempts)", last, attempts)
	default:
		return last
	}
}
