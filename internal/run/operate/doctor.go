package operate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/parallel"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/table"
)

// probeTimeout bounds each thing that the doctor tries. Listing a source can mean reading it.
const probeTimeout = 2 * time.Minute

// Diagnosis is what `atlas doctor --json` prints.
type Diagnosis struct {
	Format   int             `json:"format"`
	Lake     string          `json:"lake"`
	Status   schedule.Status `json:"status"`
	Findings []Check         `json:"findings"`
}

// probe is one thing to try. It is independent of the others.
type probe func(ctx context.Context) []Check

// Doctor tries everything that the named pipelines, or all, need from outside the binary. It leaves nothing behind.
func Doctor(ctx context.Context, r *run.Runner, names []string, o schedule.Options) (Diagnosis, error) {
	pipelines, err := r.Choose(names)
	if err != nil {
		return Diagnosis{}, err
	}
	probes := []probe{func(ctx context.Context) []Check { return ProbeStore(ctx, "lake", r.Lake.Store) }}
	engines, err := r.Engines(o)
	if err != nil {
		return Diagnosis{}, err
	}
	for _, address := range engines.Clusters() {
		probes = append(probes, func(ctx context.Context) []Check {
			err := r.InWorkspaceOn(ctx, address, func(ws *table.Workspace) error { return roundTrip(ctx, ws) })
			return []Check{checked("engine "+address, "runs SQL, and writes and reads the lake", err)}
		})
	}
	for _, p := range pipelines {
		probes = append(probes, probesOf(r, p, o)...)
	}
	found, err := parallel.Map(ctx, schedule.DefaultParallel, probes, func(ctx context.Context, try probe) ([]Check, error) {
		limited, cancel := context.WithTimeoutCause(ctx, probeTimeout, fmt.Errorf("no answer within %s: check the address and the network", probeTimeout))
		defer cancel()
		return try(limited), context.Cause(ctx)
	})
	if err != nil {
		return Diagnosis{}, err
	}
	d := Diagnosis{Format: schedule.Format, Lake: r.Lake.URI(), Status: schedule.Succeeded}
	for _, f := range slices.Concat(found...) {
		if f.Detail = r.Redact(f.Detail); !slices.Contains(d.Findings, f) {
			d.Findings = append(d.Findings, f)
		}
		if f.Status == Fail {
			d.Status = schedule.Failed
		}
	}
	return d, nil
}

// roundTrip has the engine write a row to the lake, fetches it, and has the engine read it back from another place there.
func roundTrip(ctx context.Context, ws *table.Workspace) error {
	columns := schema.Schema{{Name: "n", Type: schema.Of(schema.Long)}}
	paths, err := ws.Spool(ctx, "SELECT CAST(1 AS BIGINT) AS n", columns)
	if err != nil {
		return err
	}
	rows, err := ws.ScanLocal(ctx, columns, paths...)
	if err != nil {
		return err
	}
	n, err := engine.Count(ctx, ws.Session, rows)
	if err == nil && n != 1 {
		err = errors.New("what it wrote is not in the lake: give it a lake that every machine sees under the same name")
	}
	return err
}

func checked(subject, detail string, err error) Check {
	if err != nil {
		return Check{Status: Fail, Subject: subject, Detail: err.Error()}
	}
	return Check{Status: OK, Subject: subject, Detail: detail}
}

func probesOf(r *run.Runner, p *run.Pipeline, o schedule.Options) []probe {
	var all []probe
	if len(p.Tasks) > 0 {
		all = append(all, func(ctx context.Context) []Check {
			detail, err := probeBookmarks(ctx, r, p)
			return []Check{checked("pipeline "+p.Name, detail, err)}
		})
	}
	writes, reads := p.Nodes.Writes(), p.Nodes.Inputs()
	for _, s := range p.Sidecars {
		reads = append(reads, s.Spec().Reads...)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(reads, writes)))) {
		all = append(all, func(ctx context.Context) []Check {
			return probeTable(ctx, r, name, slices.Contains(writes, name))
		})
	}
	for _, name := range writes {
		all = append(all, func(ctx context.Context) []Check { return probePortability(ctx, r, name) })
	}
	for _, node := range p.Nodes.Blocks {
		all = append(all, func(ctx context.Context) []Check { return probeBlock(ctx, r, p, node, o) })
	}
	return append(all, func(ctx context.Context) []Check { return probeAlerts(ctx, r, p) })
}

func probeBookmarks(ctx context.Context, r *run.Runner, p *run.Pipeline) (string, error) {
	folder := r.Lake.Folder(p.Name)
	marks, err := folder.Marks(ctx)
	if err != nil {
		return "", err
	}
	for _, table := range slices.Sorted(maps.Keys(marks.Bookmarks)) {
		if marks.Bookmarks[table].Unreadable && slices.Contains(p.Nodes.Reads(), table) {
			return "", fmt.Errorf("the bookmark of %s does not hold a version number: run with --batch", table)
		}
	}
	if !marks.Succeeded {
		return "has had no successful run yet", nil
	}
	return "its bookmarks can be read", nil
}

// probeTable says nothing of an output in the lake that is in order.
func probeTable(ctx context.Context, r *run.Runner, name string, written bool) []Check {
	subject := "table " + name
	log, snap, err := r.Lake.Latest(ctx, name)
	missing := snap == nil
	writer := r.Writer(name)
	switch {
	case err != nil:
		return []Check{{Status: Fail, Subject: subject, Detail: strings.TrimPrefix(err.Error(), subject+": ")}}
	case written && r.Lake.IsExternal(name):
		if err := CheckOwned(ctx, r, log); err != nil {
			return []Check{checked(subject, "", err)}
		}
		return ProbeStore(ctx, subject, log.Store())
	case written:
		return nil
	case missing && writer != "":
		return []Check{{Status: Warn, Subject: subject, Detail: "does not exist yet: run the pipeline " + writer + " first"}}
	case missing:
		return []Check{checked(subject, "", fmt.Errorf("there is none at %s, and no block writes it: check its name and --lake", log.Store().URI()))}
	}
	if warnings := r.Orphans(ctx, name); warnings != nil {
		return []Check{{Status: Warn, Subject: subject, Detail: warnings[0]}}
	}
	return []Check{checked(subject, fmt.Sprintf("can be read, at version %d", snap.Version), nil)}
}

func probeBlock(ctx context.Context, r *run.Runner, p *run.Pipeline, node schedule.Node, o schedule.Options) []Check {
	var findings []Check
	// Whether a block can do without a secret shows only by trying.
	works := false
	if try := p.Tasks[node.ID].Spec().Probe; try != nil {
		var detail string
		err := r.InEnv(ctx, p, node, schedule.Request{Options: o}, &schedule.Result{}, func(env *step.Env) (err error) {
			detail, err = try(ctx, env)
			return err
		})
		subject := "source of " + node.ID
		if len(node.Writes) == 0 {
			subject = "sink " + node.ID
		}
		findings, works = append(findings, checked(subject, detail, err)), err == nil
	}
	for _, name := range node.Secrets {
		f := checked("secret "+name, "is set", nil)
		if r.Getenv(name) == "" {
			if f.Status, f.Detail = Fail, "is not set: put it in the environment"; works {
				f.Status, f.Detail = Warn, "is not set, so a default is used: put it in the environment if that is not meant"
			}
		}
		findings = append(findings, f)
	}
	return findings
}
