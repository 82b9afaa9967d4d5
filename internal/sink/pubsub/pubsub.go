// Package pubsub publishes a table's changes to a Google Cloud Pub/Sub topic, as JSON.
package pubsub

import (
	"context"
	"fmt"
	"os"

	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/pubsub/v2"
	api "cloud.google.com/go/pubsub/v2/apiv1"
	"golang.org/x/sync/errgroup"
	"google.golang.org/api/option"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/atlas/atlas/internal/base/googleauth"
	"github.com/atlas/atlas/internal/sink"
	"github.com/atlas/atlas/internal/sink/ledger"
)

const (
	inFlight      = 1000
	inFlightBytes = 64 << 20
	// requests is high because messages with different ordering keys cannot share a request.
	requests = 200
)

// Open returns the topic as a target. It connects only to send, so reading the position needs no credentials.
func Open(env sink.Env, project, topic string) (sink.Target, error) {
	target, err := ledger.Target("projects/"+project+"/topics/"+topic, env, func(ctx context.Context, load sink.Load, sequence int64) error {
		client, err := connect(ctx, project)
		if err != nil {
			return err
		}
		defer client.Close()
		return explain(publish(ctx, client.Publisher(topic), encoder{Load: load, sequence: sequence}))
	})
	if err != nil {
		return nil, err
	}
	return topicTarget{Target: target, project: project}, nil
}

func connect(ctx context.Context, project string) (*pubsub.Client, error) {
	var options []option.ClientOption
	// With the variable set, the library connects there and looks for no credentials.
	if os.Getenv("PUBSUB_EMULATOR_HOST") == "" {
		found, err := googleauth.Credentials(credentials.DetectOptions{Scopes: api.DefaultAuthScopes(), UseSelfSignedJWT: true})
		if err != nil {
			return nil, fmt.Errorf("connecting to Pub/Sub: %w", err)
		}
		options = append(options, option.WithAuthCredentials(found))
	}
	client, err := pubsub.NewClient(ctx, project, options...)
	if err != nil {
		return nil, fmt.Errorf("connecting to Pub/Sub: %w", err)
	}
	return client, nil
}

// publish returns once Pub/Sub has accepted every message. The library retries each for up to a minute.
func publish(ctx context.Context, publisher *pubsub.Publisher, e encoder) error {
	publisher.EnableMessageOrdering = true
	publisher.PublishSettings.NumGoroutines = requests
	publisher.PublishSettings.FlowControlSettings = pubsub.FlowControlSettings{
		MaxOutstandingMessages: inFlight, MaxOutstandingBytes: inFlightBytes, LimitExceededBehavior: pubsub.FlowControlBlock,
	}
	// After a failure Stop waits for requests that nobody needs any more.
	defer func() { go publisher.Stop() }()

	group, ctx := errgroup.WithContext(ctx)
	results := make(chan *pubsub.PublishResult, inFlight)
	group.Go(func() error {
		for result := range results {
			if _, err := result.Get(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	e.emit = func(m *pubsub.Message) error {
		result := publisher.Publish(ctx, m)
		if m.Attributes["op"] == "reset" {
			// No row goes out before its reset is stored.
			_, err := result.Get(ctx)
			return err
		}
		select {
		case results <- result:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	group.Go(func() error {
		defer close(results)
		return e.run(ctx)
	})
	return group.Wait()
}

func explain(err error) error {
	switch status.Code(err) {
	case codes.NotFound:
		return fmt.Errorf("the topic does not exist, so check its name or create it: %w", err)
	case codes.Unauthenticated: // gRPC also says so when no token was to be had.
		return fmt.Errorf("not signed in to Pub/Sub, so check the credentials or run again: %w", err)
	case codes.PermissionDenied:
		return fmt.Errorf("permission denied (the account needs roles/pubsub.publisher on the topic): %w", err)
	default:
		return err
	}
}
