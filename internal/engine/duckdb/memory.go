package duckdb

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/atlas/atlas/internal/engine"
)

// DuckDB spills rows 2048 at a time, however large they are, so what it cannot spill may be most of its memory.
// These are the ways to need less. Each is slower, and so is used only once memory has run out.

// economy has a connection's operators spill early, and its scans read no further ahead than they must.
func (e *Engine) economy() string {
	return fmt.Sprintf("SET SESSION operator_memory_limit = '%dB'; SET SESSION read_ahead_depth = 0", e.memory/4)
}

// economizeAfter returns a statement's error. If memory ran out, the next statement has a better chance.
func (s *session) economizeAfter(err error) error {
	if errors.Is(err, engine.ErrOutOfMemory) {
		s.economizing.Store(true)
	}
	return err
}

// Threads is how many threads the sessions share.
func (e *Engine) Threads() int64 { return e.threads }

// OnOneThread calls work while the engine has a single thread, and its sessions economize. No other session may be at work.
func (e *Engine) OnOneThread(work func() error) error {
	// The planner takes every text for short. Atlas writes its own joins with the narrower side on the right, to be held in memory.
	if _, err := e.db.Exec("SET GLOBAL threads = 1; SET GLOBAL disabled_optimizers = 'build_side_probe_side'"); err != nil {
		return err
	}
	e.oneThread.Store(true)
	failure := work()
	e.oneThread.Store(false)
	_, err := e.db.Exec(fmt.Sprint("RESET GLOBAL disabled_optimizers; SET GLOBAL threads = ", e.threads))
	return cmp.Or(failure, err)
}
