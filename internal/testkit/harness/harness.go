// Package harness runs pipelines on throw-away lakes for Atlas's own tests.
package harness

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/pipeline"
)

// Name is the name of the pipeline that Of makes.
const Name = "test"

// Lake is a lake and a source folder. Each call on it starts afresh, as a new process would,
// so its fields can be changed between calls.
type Lake struct {
	URI, Source string
	Pipelines   []pipeline.Pipeline
	// Env is all the environment that runs see.
	Env map[string]string
	// Open, if set, opens the stores.
	Open lake.Opener

	tb testing.TB
}

// New returns an empty local lake for the pipelines.
func New(tb testing.TB, pipelines ...pipeline.Pipeline) *Lake {
	tb.Helper()
	dir := tb.TempDir()
	l := &Lake{
		tb: tb, URI: filepath.Join(dir, "lake"), Source: filepath.Join(dir, "source"), Pipelines: pipelines,
		Env: map[string]string{"ATLAS_CACHE": filepath.Join(dir, "cache"), "ATLAS_SCRATCH": dir, "ATLAS_DERIVE": "always"},
	}
	require.NoError(tb, os.Mkdir(l.Source, 0o777))
	return l
}

// Of returns an empty local lake for one pipeline of the blocks.
func Of(tb testing.TB, blocks ...pipeline.Block) *Lake {
	tb.Helper()
	l := New(tb)
	l.Use(blocks...)
	return l
}

// Use replaces the pipelines with one of the blocks.
func (l *Lake) Use(blocks ...pipeline.Block) {
	l.Pipelines = []pipeline.Pipeline{{Name: Name, Blocks: blocks}}
}

// Twin returns an empty local lake with the same pipelines, source and environment.
func (l *Lake) Twin() *Lake {
	twin := *l
	twin.URI, twin.Env, twin.Open = filepath.Join(l.tb.TempDir(), "lake"), maps.Clone(l.Env), nil
	return &twin
}

// Deliver writes a file into the source folder.
func (l *Lake) Deliver(name, content string) {
	l.tb.Helper()
	path := filepath.Join(l.Source, name)
	require.NoError(l.tb, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(l.tb, os.WriteFile(path, []byte(content), 0o666))
}

// Options fills in the lake and the source, where they are not set.
func (l *Lake) Options(o schedule.Options) schedule.Options {
	if o.Lake == "" {
		o.Lake = l.URI
	}
	if o.Source == "" {
		o.Source = l.Source
	}
	return o
}

// With calls work with a new runner. The error is work's, or the one that kept the runner from starting.
func (l *Lake) With(o schedule.Options, work func(*run.Runner) error) error {
	l.tb.Helper()
	r, err := run.New(l.tb.Context(), run.Config{
		Pipelines: l.Pipelines, Options: l.Options(o), Open: l.Open, Getenv: func(name string) string { return l.Env[name] },
	})
	if err != nil {
		return err
	}
	defer func() { require.NoError(l.tb, r.Close()) }()
	return work(r)
}

// Outcome is the summary of a run.
type Outcome struct {
	schedule.Summary
	tb testing.TB
}

// Block returns the result of the block with that id, from the last pipeline that has one.
func (o Outcome) Block(id string) schedule.Result {
	o.tb.Helper()
	var found *schedule.Result
	for _, run := range o.Runs {
		for _, result := range run.Blocks {
			if result.Block == id {
				found = &result
			}
		}
	}
	require.NotNil(o.tb, found, "no block %s ran", id)
	return *found
}

// Try runs the named pipelines, or all.
func (l *Lake) Try(o schedule.Options, names ...string) (Outcome, error) {
	l.tb.Helper()
	outcome := Outcome{tb: l.tb}
	err := l.With(o, func(r *run.Runner) (err error) {
		if outcome.Summary, err = r.Run(l.tb.Context(), names, l.Options(o), schedule.Silent{}); err != nil {
			return err
		}
		return outcome.Err()
	})
	return outcome, err
}

// Must is Try for a run that must succeed.
func (l *Lake) Must(o schedule.Options, names ...string) Outcome {
	l.tb.Helper()
	outcome, err := l.Try(o, names...)
	require.NoError(l.tb, err)
	return outcome
}

// Run is a CDC run that must succeed.
func (l *Lake) Run(names ...string) Outcome {
	l.tb.Helper()
	return l.Must(schedule.Options{}, names...)
}

// Batch is a batch run that must succeed.
func (l *Lake) Batch(names ...string) Outcome {
	l.tb.Helper()
	return l.Must(schedule.Options{Batch: true}, names...)
}
