package spark

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/atlas/atlas/internal/base/retry"
)

// execution is a plan on the server. That goes on without its stream, and keeps the responses that may not have arrived.
type execution struct {
	*client
	operation, plan string
	each            func(message) error
	// sent is set once the plan may have reached the server, and last is the id of the last response handled.
	sent bool
	last string
	// complete is set by the response that ends the result, and failed by each.
	complete bool
	failed   error
}

// execute runs a plan once and streams the responses, each once. If it returns early, it stops the cluster's work.
func (c *client) execute(ctx context.Context, plan string, each func(message) error) error {
	if err := c.begin(ctx); err != nil {
		return err
	}
	e := &execution{client: c, operation: `"operationId": ` + quote(uuid.NewString()), plan: plan, each: each}
	var err error
	// The server itself ends a stream after a while. Every stream that brings a response starts the attempts anew.
	for err == nil && e.failed == nil && !e.complete {
		err = retry.Do(ctx, dropped, e.attach)
	}
	if err = cmp.Or(e.failed, c.explain(ctx, err)); err != nil {
		c.tidy(ctx, "Interrupt", e.operation+`, "interruptType": "INTERRUPT_TYPE_OPERATION_ID"`)
	}
	c.tidy(ctx, "ReleaseExecute", e.operation+`, "releaseAll": {}`)
	return err
}

// attach reads one stream. It does not fail for a dropped one that brought a response.
func (e *execution) attach(ctx context.Context) (err error) {
	before := e.last
	if e.sent {
		fields := e.operation
		if e.last != "" {
			fields += `, "lastResponseId": ` + quote(e.last)
		}
		err = e.stream(ctx, "ReattachExecute", fields)
	}
	if !e.sent || e.last == "" && strings.HasPrefix(status.Convert(err).Message(), "[INVALID_HANDLE.OPERATION_NOT_FOUND]") {
		// The server refuses an operation's id that it has seen, so the plan cannot run twice.
		e.sent = true
		err = e.stream(ctx, "ExecutePlan", e.operation+`, "clientType": "atlas", "requestOptions": [{"reattachOptions": {"reattachable": true}}], "plan": `+e.plan)
	}
	if e.last != before && dropped(err) {
		return nil
	}
	return err
}

func (e *execution) stream(ctx context.Context, method, fields string) error {
	request, err := e.request(method+"Request", fields)
	if err != nil {
		return err
	}
	ctx, hangUp := context.WithCancel(e.withHeaders(ctx))
	defer hangUp()
	stream, err := e.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, service+method)
	if err != nil {
		return err
	}
	// The reason for a failure to send comes with the response.
	if err := stream.SendMsg(request.Interface()); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for err = stream.CloseSend(); err == nil && e.failed == nil; {
		response := newMessage("ExecutePlanResponse")
		if err = stream.RecvMsg(response.Interface()); err == nil {
			e.last, e.complete = response.get("response_id").String(), e.complete || response.child("result_complete").IsValid()
			e.failed = e.each(response)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
