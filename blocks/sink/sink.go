// Package sink declares where Replicate delivers a table: a database, a Pub/Sub topic, or Go code.
package sink

import (
	"context"
	"regexp"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/sink"
)

// Sink is a Database, a PubSub or a Custom.
type Sink interface {
	// Replica returns a value that only Atlas can use.
	Replica() sink.Sink
}

// declared keeps the methods that Atlas needs off the public types.
type declared struct {
	spec func() (sink.Spec, error)
	open func(ctx context.Context, env sink.Env) (sink.Target, error)
}

func (d declared) Spec() (sink.Spec, error) { return d.spec() }

func (d declared) Open(ctx context.Context, env sink.Env) (sink.Target, error) {
	if _, err := d.spec(); err != nil {
		return nil, err
	}
	return d.open(ctx, env)
}

var variablePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// checkSecretName does not repeat a bad name, which is likely to be the secret itself.
func checkSecretName(field, name string) error {
	if !variablePattern.MatchString(name) {
		return fault.Usage.Errorf("%s takes the name of an environment variable, such as WAREHOUSE_URL, and not its value", field)
	}
	return nil
}
