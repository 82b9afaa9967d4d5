package operate

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/atlas/atlas/internal/run"
)

// probePortability warns of what keeps other engines from using an output. probeTable reports one that cannot be opened.
func probePortability(ctx context.Context, r *run.Runner, name string) []Check {
	log, snap, _ := r.Lake.Latest(ctx, name)
	if snap == nil {
		return nil
	}
	var checks []Check
	warn := func(err error) {
		if err != nil {
			checks = append(checks, Check{Status: Warn, Subject: "table " + name, Detail: err.Error()})
		}
	}
	warn(snap.CheckNames(nil))
	warn(snap.CheckPartitions())
	if paths, err := log.Overflowing(ctx, snap); err != nil {
		warn(fmt.Errorf("cannot tell whether other engines can read it: %w", err))
	} else if len(paths) > 0 {
		warn(fmt.Errorf("other engines may be unable to read the integers or dates in %s: run atlas table optimize %s", english.Plural(len(paths), "file", ""), name))
	}
	return checks
}
