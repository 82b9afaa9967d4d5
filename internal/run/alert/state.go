package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/store"
)

const (
	// Sidecars take no lease, so they have a file of their own in the pipeline's folder.
	runsFile     = "alerts/runs.json"
	sidecarsFile = "alerts/sidecars.json"
	// maxUnsent bounds what waits for a webhook that is down. The oldest go first.
	maxUnsent = 10
)

// The types of event.
const (
	failed           = "failed"
	guardTripped     = "guard_tripped"
	recovered        = "recovered"
	sidecarFailed    = "sidecar_failed"
	sidecarRecovered = "sidecar_recovered"
	trial            = "test"
)

// The classes of a cause, besides those of package fault.
const (
	guardClass  = "guard"
	killedClass = "killed"
)

// cause is one reason for a failure, in names from the code. An error's message is no part of it: that may quote rows,
// and differs from run to run.
type cause struct {
	Block string `json:"block,omitempty"`
	Check string `json:"check,omitempty"`
	Class string `json:"class"`
}

// event is a change of state.
type event struct {
	Type string `json:"event"`
	// Table is set for a sidecar.
	Table    string    `json:"table,omitempty"`
	Run      string    `json:"run,omitempty"`
	Revision string    `json:"revision,omitempty"`
	Time     time.Time `json:"time"`
	Origin   string    `json:"origin,omitempty"`
	Causes   []cause   `json:"causes,omitempty"`
}

// told is what one webhook knows, once it has got the Unsent events.
type told struct {
	// Failing holds the causes by the sidecar's table, and those of runs under "".
	Failing map[string][]cause `json:"failing,omitempty"`
	Unsent  []event            `json:"unsent,omitempty"`
}

// hear queues an event if the finding has a new cause, or ends a failure.
func (t *told) hear(f finding) {
	known := t.Failing[f.Table]
	fresh := slices.DeleteFunc(slices.Clone(f.Causes), func(c cause) bool { return slices.Contains(known, c) })
	now := f.Causes
	if f.partial {
		now = slices.Concat(known, fresh)
	}
	if t.Failing == nil {
		t.Failing = map[string][]cause{}
	}
	if t.Failing[f.Table] = now; len(now) == 0 {
		delete(t.Failing, f.Table)
	}
	switch ended := len(known) > 0 && len(now) == 0; {
	case ended && f.Table != "":
		f.Type = sidecarRecovered
	case ended:
		f.Type = recovered
	case len(fresh) == 0:
		return
	case f.Table != "":
		f.Type = sidecarFailed
	case slices.ContainsFunc(fresh, func(c cause) bool { return c.Class == guardClass }):
		f.Type = guardTripped
	default:
		f.Type = failed
	}
	t.Unsent = append(t.Unsent, f.event)
	t.Unsent = t.Unsent[max(len(t.Unsent)-maxUnsent, 0):]
}

// state is a stored document.
type state struct {
	Format   int              `json:"format"`
	Webhooks map[string]*told `json:"webhooks"`

	generation store.Generation
	loaded     []byte
}

// load returns an empty state with its error.
func load(ctx context.Context, folder lake.Folder, file string) (*state, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTime)
	defer cancel()
	st, generation, err := lake.Load[state](ctx, folder, file)
	if st.Format, st.generation = lake.Format, generation; st.Webhooks == nil {
		st.Webhooks = map[string]*told{}
	}
	st.loaded = st.content()
	return &st, err
}

func (s *state) of(kind string) *told {
	if s.Webhooks[kind] == nil {
		s.Webhooks[kind] = &told{}
	}
	return s.Webhooks[kind]
}

// content drops the webhooks of which there is nothing to remember, and spells the rest.
func (s *state) content() []byte {
	for kind, t := range s.Webhooks {
		if t == nil || len(t.Failing)+len(t.Unsent) == 0 {
			delete(s.Webhooks, kind)
		}
	}
	data, _ := json.Marshal(s.Webhooks) // Save reports what cannot be encoded.
	return data
}

// save writes nothing unless the state has changed.
func (s *state) save(ctx context.Context, folder lake.Folder, file string) error {
	if bytes.Equal(s.content(), s.loaded) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeTime)
	defer cancel()
	_, err := lake.Save(ctx, folder, file, s, s.generation)
	return err
}
