package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/doctor"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/table"
)

// examinationTimeout bounds each thing that the doctor tries. Listing a source can mean reading it.
const examinationTimeout = 2 * time.Minute

// Diagnosis is what `atlas doctor --json` prints.
type Diagnosis struct {
	Format   int              `json:"format"`
	Lake     string           `json:"lake"`
	Status   schedule.Status  `json:"status"`
	Findings []doctor.Finding `json:"findings"`
}

// examination is one thing to try. It is independent of the others.
type examination func(ctx context.Context) []doctor.Finding

// Doctor tries everything that the named pipelines, or all, need from outside the binary. It leaves nothing behind.
func (r *Runner) Doctor(ctx context.Context, names []string, o schedule.Options) (Diagnosis, error) {
	pipelines, err := r.choose(names)
	if err != nil {
		return Diagnosis{}, err
	}
	examinations := []examination{func(ctx context.Context) []doctor.Finding { return doctor.Store(ctx, "lake", r.Lake.Store) }}
	engines, err := r.Engines(o)
	if err != nil {
		return Diagnosis{}, err
	}
	for _, address := range engines.Clusters() {
		examinations = append(examinations, func(ctx context.Context) []doctor.Finding {
			err := r.InWorkspaceOn(ctx, address, func(ws *table.Workspace) error { return roundTrip(ctx, ws) })
			return []doctor.Finding{finding("engine "+address, "runs SQL, and writes and reads the lake", err)}
		})
	}
	for _, p := range pipelines {
		examinations = append(examinations, r.examinations(p, o)...)
	}
	found := make([][]doctor.Finding, len(examinations))
	var group errgroup.Group
	group.SetLimit(schedule.DefaultParallel)
	for i, examine := range examinations {
		group.Go(func() error {
			limited, cancel := context.WithTimeoutCause(ctx, examinationTimeout, fmt.Errorf("no answer within %s: check the address and the network", examinationTimeout))
			defer cancel()
			found[i] = examine(limited)
			return context.Cause(ctx)
		})
	}
	if err := group.Wait(); err != nil {
		return Diagnosis{}, err
	}
	d := Diagnosis{Format: schedule.Format, Lake: r.Lake.URI(), Status: schedule.Succeeded}
	for _, f := range slices.Concat(found...) {
		if f.Detail = r.redact(f.Detail); !slices.Contains(d.Findings, f) {
			d.Findings = append(d.Findings, f)
		}
		if f.Status == doctor.Fail {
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

func finding(subject, detail string, err error) doctor.Finding {
	if err != nil {
		return doctor.Finding{Status: doctor.Fail, Subject: subject, Detail: err.Error()}
	}
	return doctor.Finding{Status: doctor.OK, Subject: subject, Detail: detail}
}

func (r *Runner) examinations(p *compiled, o schedule.Options) []examination {
	var all []examination
	if len(p.tasks) > 0 {
		all = append(all, func(ctx context.Context) []doctor.Finding {
			detail, err := r.examineBookmarks(ctx, p)
			return []doctor.Finding{finding("pipeline "+p.Name, detail, err)}
		})
	}
	writes, reads := p.nodes.Writes(), p.nodes.Inputs()
	for _, s := range p.sidecars {
		reads = append(reads, s.Spec().Reads...)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(reads, writes)))) {
		all = append(all, func(ctx context.Context) []doctor.Finding {
			return r.examineTable(ctx, name, slices.Contains(writes, name))
		})
	}
	for _, node := range p.nodes.Blocks {
		all = append(all, func(ctx context.Context) []doctor.Finding { return r.examineBlock(ctx, p, node, o) })
	}
	return all
}

func (r *Runner) examineBookmarks(ctx context.Context, p *compiled) (string, error) {
	folder, err := r.Lake.Folder(p.Name)
	if err != nil {
		return "", err
	}
	marks, err := folder.Marks(ctx)
	if err != nil {
		return "", err
	}
	for _, table := range slices.Sorted(maps.Keys(marks.Bookmarks)) {
		if marks.Bookmarks[table].Unreadable && slices.Contains(p.nodes.Reads(), table) {
			return "", fmt.Errorf("the bookmark of %s does not hold a version number: run with --batch", table)
		}
	}
	if !marks.Succeeded {
		return "has had no successful run yet", nil
	}
	return "its bookmarks can be read", nil
}

// examineTable says nothing of an output in the lake that is in order.
func (r *Runner) examineTable(ctx context.Context, name string, written bool) []doctor.Finding {
	subject := "table " + name
	log, err := r.Lake.Table(ctx, name)
	if err != nil {
		return []doctor.Finding{finding(subject, "", err)}
	}
	snap, err := log.Latest(ctx)
	missing := errors.Is(err, delta.ErrNoTable)
	writer := slices.IndexFunc(r.graph.Pipelines, func(p schedule.Pipeline) bool { return slices.Contains(p.Writes(), name) })
	switch {
	case err != nil && !missing:
		return []doctor.Finding{finding(subject, "", err)}
	case written && r.elsewhere[name] != "":
		return doctor.Store(ctx, subject, log.Store())
	case written:
		return nil
	case missing && writer >= 0:
		return []doctor.Finding{{Status: doctor.Warn, Subject: subject, Detail: "does not exist yet: run the pipeline " + r.graph.Pipelines[writer].Name + " first"}}
	case missing:
		return []doctor.Finding{finding(subject, "", fmt.Errorf("there is none at %s, and no block writes it: check its name and --lake", log.Store().URI()))}
	}
	return []doctor.Finding{finding(subject, fmt.Sprintf("can be read, at version %d", snap.Version), nil)}
}

func (r *Runner) examineBlock(ctx context.Context, p *compiled, node schedule.Node, o schedule.Options) []doctor.Finding {
	var findings []doctor.Finding
	// Whether a block can do without a secret shows only by trying.
	works := false
	if prober, ok := p.tasks[node.ID].(step.Prober); ok {
		var detail string
		err := r.inEnv(ctx, p, node, schedule.Request{Options: o}, &schedule.Result{}, func(env *step.Env) (err error) {
			detail, err = prober.Probe(ctx, env)
			return err
		})
		subject := "source of " + node.ID
		if len(node.Writes) == 0 {
			subject = "sink " + node.ID
		}
		findings, works = append(findings, finding(subject, detail, err)), err == nil
	}
	for _, name := range node.Secrets {
		f := finding("secret "+name, "is set", nil)
		if r.getenv(name) == "" {
			if f.Status, f.Detail = doctor.Fail, "is not set: put it in the environment"; works {
				f.Status, f.Detail = doctor.Warn, "is not set, so a default is used: put it in the environment if that is not meant"
			}
		}
		findings = append(findings, f)
	}
	return findings
}
