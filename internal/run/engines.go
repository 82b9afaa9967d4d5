package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/table"
)

// clusters holds the remote engines that steps have asked for, by address.
type clusters struct {
	mutex  sync.Mutex
	opened map[string]engine.Cluster
}

func (c *clusters) Close() (err error) {
	for _, cluster := range c.opened {
		err = errors.Join(err, cluster.Close())
	}
	return err
}

// Engines returns the choice that the options and the environment make, if this binary can follow it.
func (r *Runner) Engines(o schedule.Options) (schedule.Engines, error) {
	chosen, err := schedule.ParseEngines(o.Engines)
	if err != nil {
		return chosen, err
	}
	usual, err := schedule.ParseEngines(strings.Fields(r.Getenv(schedule.EngineVariable)))
	if err != nil {
		return chosen, fmt.Errorf("%s: %w", schedule.EngineVariable, err)
	}
	chosen = chosen.Over(usual)
	for _, block := range slices.Sorted(maps.Keys(chosen.ByBlock)) {
		if !r.hasBlock(block) {
			return chosen, fault.Usage.Errorf("--engine names %q, and there is no such block: `plan --graph` lists them", block)
		}
	}
	switch {
	case len(chosen.Clusters()) == 0:
	case engine.Spark == nil:
		return chosen, fault.Usage.Errorf(`this binary was built without Spark: add import _ "github.com/atlas/atlas/engines/spark" to its main package`)
	case o.DryRun:
		return chosen, fault.Usage.Errorf("Spark works in the lake, and a dry run writes nothing there: add --engine duckdb, or use `plan` to check the SQL on Spark")
	}
	return chosen, nil
}

// cluster contacts nobody.
func (r *Runner) cluster(address string) (engine.Cluster, error) {
	r.clusters.mutex.Lock()
	defer r.clusters.mutex.Unlock()
	if r.clusters.opened[address] == nil {
		token := strings.TrimSpace(r.Getenv(schedule.TokenVariable))
		cluster, err := engine.Spark(engine.Connection{Address: address, Token: token, Local: r.engine})
		if err != nil {
			return nil, err
		}
		r.clusters.opened[address] = cluster
	}
	return r.clusters.opened[address], nil
}

// InWorkspace calls work with a session of the embedded engine and a scratch folder, which are gone when it returns.
func (r *Runner) InWorkspace(ctx context.Context, work func(*table.Workspace) error) error {
	return r.InWorkspaceOn(ctx, schedule.DuckDB, work)
}

// InWorkspaceOn is InWorkspace on one of the Engines.
func (r *Runner) InWorkspaceOn(ctx context.Context, name string, work func(*table.Workspace) error) error {
	dir, err := os.MkdirTemp(r.Scratch, "step-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ws := &table.Workspace{Cache: r.cache, Scratch: dir}
	if name == schedule.DuckDB {
		if ws.Session, err = r.engine.Session(ctx); err != nil {
			return err
		}
		return cmp.Or(work(ws), ws.Close())
	}
	cluster, err := r.cluster(name)
	if err != nil {
		return err
	}
	shared := lake.NewScratch(time.Now())
	ws.Shared = store.Sub(r.Lake.Store, shared)
	if ws.Session, err = cluster.Session(ctx, store.Sub(ws.Shared, "engine")); err != nil {
		return r.redacted(err)
	}
	err = cmp.Or(work(ws), ws.Close())
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	_ = store.RemoveFolder(ctx, r.Lake.Store, shared) // Vacuum removes what stays.
	return r.redacted(err)
}
