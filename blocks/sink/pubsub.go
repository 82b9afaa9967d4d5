package sink

import (
	"context"
	"regexp"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/sink"
	"github.com/atlas/atlas/internal/sink/pubsub"
)

var (
	projectPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9.:-]*$`)
	topicPattern   = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.~+%-]{2,254}$`)
)

// PubSub is a Google Cloud Pub/Sub topic, which gets a JSON message for each changed row, at least once.
// It honours PUBSUB_EMULATOR_HOST.
type PubSub struct {
	// Project and Topic are ids, such as "my-project" and "airfields". The topic must exist.
	Project, Topic string
}

// Replica implements Sink.
func (p PubSub) Replica() sink.Sink {
	return declared{spec: p.spec, open: func(_ context.Context, env sink.Env) (sink.Target, error) {
		return pubsub.Open(env, p.Project, p.Topic)
	}}
}

func (p PubSub) spec() (sink.Spec, error) {
	if !projectPattern.MatchString(p.Project) {
		return sink.Spec{}, fault.Usage.Errorf(`sink.PubSub.Project is %q, and must be a project's id, such as "my-project"`, p.Project)
	}
	if !topicPattern.MatchString(p.Topic) {
		return sink.Spec{}, fault.Usage.Errorf(`sink.PubSub.Topic is %q, and must be a topic's id of 3 to 255 characters, such as "airfields"`, p.Topic)
	}
	return sink.Spec{Name: "pubsub:" + p.Project + "/" + p.Topic, Google: true, WriteOnly: true, ManyTables: true}, nil
}
