package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/pipeline"
)

// The kinds of block that have a function of their own.
const (
	Ingest    = "ingest"
	Transform = "transform"
	Validate  = "validate"
	Replicate = "replicate"
)

// executor is a schedule.Executor that makes each step a process, unless a probe has answered it.
type executor struct {
	*Session
	pipelines schedule.Graph
	// begun holds the probe's answers for the pipelines that come next, and idle its results for the current one.
	// Only Begin changes them, while no other step runs.
	begun []schedule.Response
	idle  []schedule.Result
}

func (e *executor) Execute(ctx context.Context, request schedule.Request) (schedule.Response, error) {
	if request.Step == schedule.Begin {
		response, err := e.begin(ctx, request)
		e.idle = response.Idle
		return response, err
	}
	for _, result := range e.idle {
		if request.Step == schedule.Block && result.Block == request.Block && slices.Equal(result.Inputs, request.Inputs) {
			return schedule.Response{Result: &result, Refs: result.Refs()}, nil
		}
	}
	return e.step(ctx, request)
}

// begin first tries without waiting, so that a wait can be announced.
func (e *executor) begin(ctx context.Context, request schedule.Request) (schedule.Response, error) {
	if len(e.begun) > 0 {
		next := e.begun[0]
		e.begun = e.begun[1:]
		return next, nil
	}
	// In a batch run every block has work, and the pipelines that follow may run in another mode.
	request.Probe = e.pipelines.Probes && !request.Options.Batch
	eager := request
	eager.Options.Wait = ""
	response, err := e.step(ctx, eager)
	if err == nil && response.Error != nil && response.Error.Class == fault.Busy && request.Options.Wait != "" {
		if reason, _, _ := strings.Cut(response.Error.Message, ";"); e.config.Notify != nil {
			e.config.Notify(fmt.Sprintf("%s: waiting up to %s", reason, request.Options.Wait))
		}
		response, err = e.step(ctx, request)
	}
	e.begun = response.Later
	return response, err
}

func (e *executor) step(ctx context.Context, request schedule.Request) (schedule.Response, error) {
	p, err := e.process(request)
	if err != nil {
		return schedule.Response{}, err
	}
	exit, err := e.config.Host.Run(ctx, p)
	if err != nil {
		return schedule.Response{}, fmt.Errorf("%s: %w", p.Title, err)
	}
	var response schedule.Response
	if err := json.Unmarshal([]byte(exit.Stdout), &response); err != nil {
		return schedule.Response{}, fmt.Errorf("%s gave no response: %w", p.Title, cmp.Or(exit.Err(), err))
	}
	return response, nil
}

// Hold implements schedule.Holder.
func (e *executor) Hold(ctx context.Context, request schedule.Request) (response schedule.Response, release func(), _ error) {
	p, err := e.process(request)
	if err != nil {
		return response, nil, err
	}
	p.Args, p.Stdin = append(p.Args, p.Stdin), ""
	url, release, err := e.config.Host.Serve(ctx, p)
	if err != nil {
		return response, nil, fmt.Errorf("%s: %w", p.Title, err)
	}
	if response, err = ask(ctx, url); err != nil {
		release()
		return response, nil, fmt.Errorf("%s gave no response: %w", p.Title, err)
	}
	return response, release, nil
}

func ask(ctx context.Context, url string) (response schedule.Response, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return response, err
	}
	// The process is on the host's own network, which no proxy reaches.
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return response, err
	}
	defer reply.Body.Close()
	err = json.NewDecoder(reply.Body).Decode(&response)
	return response, err
}

// process gives a step the secrets, the credentials and the source only if it uses them.
func (e *executor) process(request schedule.Request) (Process, error) {
	stdin, err := json.Marshal(request)
	if err != nil {
		return Process{}, err
	}
	p := Process{
		Title: fmt.Sprint(request.Step, " ", request.Pipeline), Args: []string{"step"}, Stdin: string(stdin), terms: e.terms,
		// Only a run that has begun knows whether its lake is a branch of one in a bucket.
		Google: location.InBucket(e.lake) || request.Step == schedule.Begin || request.Run != nil && location.InBucket(request.Run.Base), Trials: e.trials(),
	}
	for _, owner := range e.pipelines.Pipelines {
		for _, n := range owner.Blocks {
			own := owner.Name == request.Pipeline
			if own && reachesDatabase(request, owner, n) {
				p.Secrets, p.Google = append(p.Secrets, e.held(n.Secrets)...), p.Google || n.Google
			}
			switch {
			case request.Step == schedule.Block && own && n.ID == request.Block:
				p.Title, p.Secrets = n.Kind+" "+n.ID, append(p.Secrets, e.held(n.Secrets)...)
				p.Google = p.Google || n.Google
			case request.Step == schedule.Begin && (own || slices.Contains(request.Later, owner.Name)):
				// It looks for the sources. A probe also lists them, and asks each target for its position.
				if request.Probe {
					p.Title, p.Secrets = "probe "+request.Pipeline, append(p.Secrets, e.held(n.Secrets)...)
				}
			default:
				continue
			}
			if own && schedule.MayUseCluster(request.Options.Engines, n.ID) && !slices.Contains(p.Secrets, schedule.TokenVariable) {
				p.Secrets = append(p.Secrets, e.held([]string{schedule.TokenVariable})...)
			}
			p.Source = p.Source || n.UsesSource && e.config.SourceDir
			p.Google = p.Google || n.UsesSource && location.InBucket(e.source)
		}
	}
	p.Secrets = merged(p.Secrets, e.held(alertSecretsOfStep(e.pipelines, request)))
	return p, nil
}

// reachesDatabase reports whether a step goes to a block's database on its behalf: for the run's moment, or to move the slot.
func reachesDatabase(request schedule.Request, p schedule.Pipeline, n schedule.Node) bool {
	switch request.Step {
	case schedule.Begin, schedule.Hold:
		return n.Database && len(p.Databases()) > 1
	case schedule.Finish:
		return n.Log
	default:
		return n.Log && request.Run == nil && slices.ContainsFunc(p.Blocks, func(b schedule.Node) bool { return b.ID == request.Block && b.Log })
	}
}

func (s *Session) placed(o schedule.Options) schedule.Options {
	o.Lake, o.Source = s.lake, s.source
	return o
}

// Block runs one block of a kind, outside any run, so it writes no bookmark and no record. inputs is any number of
// JSON lists of references, of which the last one to name a table counts. The result is one such list: the tables
// written, or for a block that writes none, those read.
func (s *Session) Block(ctx context.Context, kind, pipelineName, id, inputs string, o schedule.Options) (string, error) {
	refs, err := parseRefs(inputs)
	if err != nil {
		return "", err
	}
	for i, ref := range refs {
		refs[i].URI = s.folderOf(ref.URI)
	}
	graph, err := s.Graph(ctx)
	if err != nil {
		return "", err
	}
	if pipelineName, err = owner(graph, kind, pipelineName, id); err != nil {
		return "", err
	}
	response, err := (&executor{Session: s, pipelines: graph}).step(ctx, schedule.Request{
		Format: schedule.Format, Step: schedule.Block, Pipeline: pipelineName, Block: id, Inputs: refs, Options: s.placed(o),
	})
	if err = cmp.Or(err, response.Error.Err()); err != nil {
		return "", fault.Of(err).Wrap(errors.New(s.terms(err.Error())))
	}
	if refs = response.Refs; len(refs) == 0 && response.Result != nil {
		refs = response.Result.Inputs
	}
	text, err := json.Marshal(refs)
	return s.places(string(text)) + "\n", err
}

func parseRefs(text string) ([]pipeline.Ref, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	var all []pipeline.Ref
	for {
		var refs []pipeline.Ref
		if err := decoder.Decode(&refs); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, fault.Usage.Errorf("--inputs must be what earlier block functions printed, one after another: %w", err)
		}
		for _, ref := range refs {
			all = append(slices.DeleteFunc(all, func(earlier pipeline.Ref) bool { return earlier.Name == ref.Name }), ref)
		}
	}
}

// owner returns the name of the pipeline that has the block.
func owner(graph schedule.Graph, kind, pipelineName, id string) (string, error) {
	if pipelineName != "" {
		p, err := graph.Find(pipelineName)
		if err != nil {
			return "", err
		}
		graph.Pipelines = []schedule.Pipeline{p}
	}
	var owners, ofKind []string
	for _, p := range graph.Pipelines {
		for _, n := range p.Blocks {
			if functionOf(n) != kind {
				continue
			}
			if ofKind = append(ofKind, n.ID); n.ID == id {
				owners = append(owners, p.Name)
			}
		}
	}
	switch len(owners) {
	case 0:
		return "", fault.Usage.Errorf("there is no %s block %q (the %s blocks are: %s)", kind, id, kind, cmp.Or(strings.Join(ofKind, ", "), "none"))
	case 1:
		return owners[0], nil
	default:
		return "", fault.Usage.Errorf("the pipelines %s each have a block %s: choose one with --pipeline", strings.Join(owners, ", "), id)
	}
}

// functionOf counts every other block that makes tables from tables as a transform.
func functionOf(n schedule.Node) string {
	if slices.Contains([]string{Ingest, Validate, Replicate}, n.Kind) {
		return n.Kind
	}
	return Transform
}
