package launch

import (
	"slices"

	"github.com/atlas/atlas/internal/protocol/schedule"
)

// alertSecretsOfStep returns the addresses that a step may send to. Begin announces an early failure and a run that was
// killed, and as a probe it also finishes the idle runs of later pipelines.
func alertSecretsOfStep(g schedule.Graph, request schedule.Request) (names []string) {
	onBranch := request.Options.Base != "" || request.Run != nil && request.Run.Base != ""
	if onBranch || request.Step != schedule.Begin && request.Step != schedule.Finish {
		return nil
	}
	names = slices.Clone(g.Alerts[request.Pipeline].Runs)
	if request.Probe {
		for _, later := range request.Later {
			names = append(names, g.Alerts[later].Runs...)
		}
	}
	return names
}

// alerts reports which of the pipelines' addresses a command sends to or checks.
func (l Line) alerts() (runs, sidecars bool) {
	switch l[0] {
	case "run", "step":
		return !slices.Contains(l, "--dry-run") && !slices.Contains(l, "--dry-run=true"), false
	case "sidecar":
		return false, true
	default:
		return l[0] == "doctor", l[0] == "doctor"
	}
}

func alertSecretsOf(g schedule.Graph, runs, sidecars bool) (names []string) {
	for _, secrets := range g.Alerts {
		if runs {
			names = append(names, secrets.Runs...)
		}
		if sidecars {
			names = append(names, secrets.Sidecars...)
		}
	}
	return names
}

// merged returns the names of both lists, in order and once each.
func merged(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
