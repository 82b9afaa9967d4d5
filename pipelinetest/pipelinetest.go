// Package pipelinetest runs pipelines on a few rows, in go test.
//
// A Lake lives in the test's temporary folder, and is cut off from the real world: runs see no environment variable,
// rows for sinks are checked and thrown away, a source at a URL reads a delivered file instead, and a table
// declared at a URI starts empty like any other.
package pipelinetest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
	"github.com/atlas/atlas/pipeline"
)

// Lake is an empty lake and source folder for one test. Its methods, other than Try, fail the test on an error.
type Lake struct {
	tb        testing.TB
	dir       string
	pipelines []isolated
	// given names the tables that Put has filled.
	given []string
}

// Options are those of `atlas run`.
type Options struct {
	// Pipelines names the pipelines to run. The default is all.
	Pipelines []string
	Batch     bool
	// AllowShrink names tables that may lose most or all of their rows, which few rows easily are.
	AllowShrink []string
}

// New checks the pipelines' declarations, and returns a lake for them.
func New(tb testing.TB, pipelines ...pipeline.Pipeline) *Lake {
	tb.Helper()
	l := &Lake{tb: tb, dir: tb.TempDir()}
	l.must(os.Mkdir(l.source(), 0o777))
	var err error
	l.pipelines, err = isolate(tb.Context(), l.config(l.lake(), pipelines))
	l.must(err)
	return l
}

// Deliver writes a file into the source folder, replacing any of that name.
// A source in a bucket finds its files there by their names in the bucket, and one at a URL by the last part of its path.
func (l *Lake) Deliver(name, content string) {
	l.tb.Helper()
	l.must(l.inSource(func(root *os.Root) error { return deliver(root, name, []byte(content)) }))
}

// DeliverAll delivers every file of a file system, such as os.DirFS("testdata") or a pipeline's Sample.
func (l *Lake) DeliverAll(files fs.FS) {
	l.tb.Helper()
	l.must(l.inSource(func(root *os.Root) error {
		return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := fs.ReadFile(files, name)
			if err != nil {
				return err
			}
			return deliver(root, name, content)
		})
	}))
}

// Withdraw removes a delivered file.
func (l *Lake) Withdraw(name string) {
	l.tb.Helper()
	l.must(l.inSource(func(root *os.Root) error { return root.Remove(name) }))
}

// Run runs the named pipelines, or all, on what has changed.
func (l *Lake) Run(pipelines ...string) {
	l.tb.Helper()
	l.must(l.Try(Options{Pipelines: pipelines}))
}

// Batch runs the named pipelines, or all, in batch mode.
func (l *Lake) Batch(pipelines ...string) {
	l.tb.Helper()
	l.must(l.Try(Options{Pipelines: pipelines, Batch: true}))
}

// Try runs pipelines and returns the first failure, for tests of what must be refused.
func (l *Lake) Try(o Options) error {
	return l.with(l.lake(), l.active(true), func(ctx context.Context, r *run.Runner) error { return l.run(ctx, r, o) })
}

func (l *Lake) run(ctx context.Context, r *run.Runner, o Options) error {
	options := schedule.Options{Lake: r.Lake.URI(), Source: l.source(), Batch: o.Batch, AllowShrink: o.AllowShrink}
	// A copy of the lake has its own copy of each table that is declared at a URI.
	options.Takeover = options.Lake != l.lake()
	summary, err := r.Run(ctx, o.Pipelines, options, schedule.Silent{})
	if err != nil {
		return err
	}
	return summary.Err()
}

// active returns the pipelines without the blocks that Put stands in for.
func (l *Lake) active(sinks bool) []pipeline.Pipeline {
	var pipelines []pipeline.Pipeline
	for _, p := range l.pipelines {
		kept := p.Pipeline
		kept.Blocks = nil
		for i, block := range p.Blocks {
			writes := p.writes[i]
			if group, ok := block.Definition().(step.Group); ok {
				if slices.ContainsFunc(writes, func(t pipeline.Table) bool { return !slices.Contains(l.given, t.Name) }) {
					kept.Blocks = append(kept.Blocks, partOfGroup{group, writes, l.given})
				}
				continue
			}
			if len(writes) == 0 && (sinks || block.Definition().Kind() != "replicate") || len(writes) > 0 && !slices.Contains(l.given, writes[0].Name) {
				kept.Blocks = append(kept.Blocks, block)
			}
		}
		if len(kept.Blocks) > 0 {
			pipelines = append(pipelines, kept)
		}
	}
	return pipelines
}

func (l *Lake) config(dir string, pipelines []pipeline.Pipeline) run.Config {
	env := map[string]string{"ATLAS_CACHE": filepath.Join(l.dir, "cache"), "ATLAS_SCRATCH": l.dir}
	return run.Config{
		Pipelines: pipelines, Options: schedule.Options{Lake: dir}, Getenv: func(name string) string { return env[name] },
		// A table declared at a URI lies in the lake under its name, so it stays put when its block is left out.
		Open: func(ctx context.Context, uri string) (store.Store, error) {
			for _, t := range l.declared() {
				if t.URI == uri {
					return backend.Open(ctx, filepath.Join(dir, lake.TablePath(t.Name)))
				}
			}
			if uri != dir {
				return nil, fmt.Errorf("%s lies outside the test's lake", uri)
			}
			return backend.Open(ctx, uri)
		},
	}
}

// declared returns the tables that the pipelines write or give a URI.
func (l *Lake) declared() []pipeline.Table {
	var tables []pipeline.Table
	for _, p := range l.pipelines {
		tables = slices.Concat(tables, p.Tables, slices.Concat(p.writes...))
	}
	return tables
}

func (l *Lake) with(lake string, pipelines []pipeline.Pipeline, work func(context.Context, *run.Runner) error) error {
	ctx := l.tb.Context()
	r, err := run.New(ctx, l.config(lake, pipelines))
	if err != nil {
		return err
	}
	return errors.Join(work(ctx, r), r.Close())
}

func (l *Lake) lake() string   { return filepath.Join(l.dir, "lake") }
func (l *Lake) source() string { return filepath.Join(l.dir, "source") }

func (l *Lake) inSource(work func(*os.Root) error) error {
	root, err := os.OpenRoot(l.source())
	if err != nil {
		return err
	}
	return errors.Join(work(root), root.Close())
}

func deliver(root *os.Root, name string, content []byte) error {
	if err := root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	return root.WriteFile(name, content, 0o666)
}

func (l *Lake) must(err error) {
	l.tb.Helper()
	if err != nil {
		l.tb.Fatalf("%v", err)
	}
}
