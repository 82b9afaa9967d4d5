package operate

import (
	"context"
	"errors"
	"slices"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/postgres"
)

// SlotStatus is how a pipeline's replication slot stands in one database.
type SlotStatus struct {
	// Secret names the database's URL.
	Secret string `json:"secret"`
	Name   string `json:"name,omitempty"`
	// State is "ready", "missing", "lost", or "unknown" with an Error.
	State string `json:"state"`
	// LagBytes is the log that the slot has yet to pass, and RetainedBytes what the server keeps for it.
	LagBytes      uint64 `json:"lag_bytes"`
	RetainedBytes uint64 `json:"retained_bytes"`
	// Unread is set if no block of this binary follows that database any more.
	Unread bool `json:"unread,omitempty"`
	// Owner is set if the slot is another lake's.
	Owner string `json:"owner,omitempty"`
	Error string `json:"error,omitempty"`
}

func slotStatus(secret string, s postgres.Slot) SlotStatus {
	status := SlotStatus{Secret: secret, Name: s.Name, State: s.State}
	if s.State == postgres.SlotReady {
		status.LagBytes, status.RetainedBytes = uint64(s.End-s.Confirmed), uint64(s.End-s.Retained)
	}
	return status
}

// slotsOf returns the secrets through which a pipeline has, or has had, a slot. A branch has none.
func slotsOf(ctx context.Context, r *run.Runner, name string) (secrets []string, _ source.Slot, _ error) {
	if branch, err := r.Lake.Branch(ctx); err != nil || branch != nil {
		return nil, source.Slot{}, err
	}
	following, err := r.Lake.Following(ctx, name)
	following.Add(logSecrets(r, name))
	return following.Secrets, source.Slot{Lake: following.Lake, Pipeline: name}, err
}

func logSecrets(r *run.Runner, name string) []string {
	if p := r.Pipelines[name]; p != nil {
		return p.LogSecrets()
	}
	return nil
}

// otherSlots returns, by pipeline, the slots of those in the lake that the binary does not have, such as renamed ones.
func otherSlots(ctx context.Context, r *run.Runner) (map[string][]SlotStatus, error) {
	folders, err := r.Lake.Folders(ctx)
	found := map[string][]SlotStatus{}
	for _, folder := range folders {
		if err == nil && r.Pipelines[folder.Pipeline] == nil && lake.CheckPipelineName(folder.Pipeline) == nil {
			var slots []SlotStatus
			if slots, err = slotStatuses(ctx, r, folder.Pipeline); slots != nil {
				found[folder.Pipeline] = slots
			}
		}
	}
	return found, err
}

func slotStatuses(ctx context.Context, r *run.Runner, name string) (all []SlotStatus, _ error) {
	secrets, slot, err := slotsOf(ctx, r, name)
	if err != nil {
		return nil, err
	}
	read, seen := logSecrets(r, name), map[string]bool{}
	// A secret that is in use speaks for its database.
	for _, secret := range slices.Concat(read, slices.DeleteFunc(secrets, func(name string) bool { return slices.Contains(read, name) })) {
		found, err := postgres.Database(secret).Slot(ctx, r.Getenv, slot)
		status := slotStatus(secret, found)
		if status.Unread = !slices.Contains(read, secret); !r.Lake.Is(slot.Lake) {
			status.Owner = slot.Lake
		}
		if err != nil {
			status.State, status.Error = "unknown", r.PublicError(err).Message
		} else if seen[found.Server] || status.Unread && found.State == postgres.SlotMissing {
			continue
		}
		seen[found.Server], all = true, append(all, status)
	}
	return all, nil
}

// DropSlots removes a pipeline's replication slots, and returns them as they were. Its tables then need a new snapshot.
func DropSlots(ctx context.Context, r *run.Runner, name string) ([]SlotStatus, error) {
	if err := lake.CheckPipelineName(name); err != nil {
		return nil, err
	}
	secrets, slot, err := slotsOf(ctx, r, name)
	switch {
	case err != nil:
		return nil, err
	case len(secrets) == 0:
		return nil, fault.Usage.Errorf("the pipeline %s has no replication slot in this lake", name)
	case !r.Lake.Is(slot.Lake):
		return nil, fault.Usage.Errorf("the replication slot of %s belongs to the lake %s: drop it from there, or hand it over with run --takeover", name, slot.Lake)
	}
	dropped := []SlotStatus{}
	var left []string
	var failure error
	for _, secret := range secrets {
		found, err := postgres.Database(secret).DropSlot(ctx, r.Getenv, slot)
		if err != nil {
			left, failure = append(left, secret), errors.Join(failure, err)
		} else if found.State != postgres.SlotMissing {
			dropped = append(dropped, slotStatus(secret, found))
		}
	}
	following, err := r.Lake.Following(ctx, name)
	if following.Secrets = left; err == nil {
		err = r.Lake.Folder(name).SaveFollowing(ctx, following)
	}
	return dropped, r.PublicError(errors.Join(failure, err)).Err()
}
