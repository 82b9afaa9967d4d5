package step

import "context"

// Prober is a Task that depends on something outside the lake.
type Prober interface {
	// Probe reaches it as a run would, changes nothing, and says in a few words what it found.
	// The Env has no inputs. An error holds its remedy.
	Probe(ctx context.Context, env *Env) (string, error)
}
