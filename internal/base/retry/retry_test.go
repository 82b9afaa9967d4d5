package retry_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/retry"
)

var errPassing, errLasting = errors.New("passing"), errors.New("lasting")

func passing(err error) bool { return errors.Is(err, errPassing) }

func TestOnlyTransientFaultsAreRetried(t *testing.T) {
	for _, last := range []error{nil, errLasting} {
		synctest.Test(t, func(t *testing.T) {
			calls := 0
			err := retry.Do(t.Context(), passing, func(context.Context) error {
				if calls++; calls < 3 {
					return errPassing
				}
				return last
			})
			require.Equal(t, last, err)
			require.Equal(t, 3, calls)
		})
	}
}

func TestGivesUpAfterGrowingPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls []time.Time
		err := retry.Do(t.Context(), passing, func(context.Context) error {
			calls = append(calls, time.Now())
			return errPassing
		})
		require.ErrorIs(t, err, errPassing)
		require.ErrorContains(t, err, "gave up after 8 attempts")
		require.Len(t, calls, retry.Attempts)
		require.Greater(t, calls[7].Sub(calls[6]), 10*calls[1].Sub(calls[0]))
	})
}

func TestCancellationEndsAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		err := retry.Do(ctx, passing, func(context.Context) error { return errPassing })
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorIs(t, err, errPassing)
		require.Equal(t, time.Second, time.Since(start))
	})
}
