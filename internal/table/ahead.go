package table

import "sync"

// aheadRows bounds the changes whose steps run side by side. The engine itself spreads larger ones over the cores.
const aheadRows = 100_000

// Ahead returns a function that gives the result of some work on so many rows. If they are few and the session allows it,
// the work begins now, beside the caller's, and otherwise when it is asked for. It may share the workspace with the caller,
// but no Table that either reads.
func Ahead[T any](w *Workspace, rows int64, work func() (T, error)) func() (T, error) {
	result := sync.OnceValues(work)
	if rows <= aheadRows && w.Session.Traits().Concurrent {
		w.ahead.Go(func() {
			// A panic comes again in the goroutine that asks for the result.
			defer func() { _ = recover() }()
			_, _ = result()
		})
	}
	return result
}
