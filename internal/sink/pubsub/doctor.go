package pubsub

import (
	"context"
	"errors"

	"cloud.google.com/go/iam/apiv1/iampb"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/atlas/atlas/internal/sink"
)

type topicTarget struct {
	sink.Target
	project string
}

func (t topicTarget) Ping(ctx context.Context) error {
	client, err := connect(ctx, t.project)
	if err != nil {
		return err
	}
	defer client.Close()
	// A publisher need not be allowed to look at the topic.
	_, err = client.TopicAdminClient.GetTopic(ctx, &pubsubpb.GetTopicRequest{Topic: t.Host()})
	if err != nil && status.Code(err) != codes.PermissionDenied {
		return explain(err)
	}
	granted, err := client.TopicAdminClient.TestIamPermissions(ctx, &iampb.TestIamPermissionsRequest{Resource: t.Host(), Permissions: []string{"pubsub.topics.publish"}})
	switch {
	case status.Code(err) == codes.Unimplemented: // An emulator has no permissions.
		return nil
	case err == nil && len(granted.GetPermissions()) == 0:
		return errors.New("the account may not publish to the topic: check its name, and grant roles/pubsub.publisher")
	}
	return explain(err)
}
