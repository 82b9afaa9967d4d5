package sink_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/internal/base/fault"
	replica "github.com/atlas/atlas/internal/sink"
)

var topic = sink.PubSub{Project: "project", Topic: "topic"}

func emulatePubSub(t *testing.T) *pstest.Server {
	server := pstest.NewServerWithAddress("127.0.0.1:0")
	t.Cleanup(func() { server.Close() })
	t.Setenv("PUBSUB_EMULATOR_HOST", server.Addr)
	_, err := server.GServer.CreateTopic(t.Context(), &pubsubpb.Topic{Name: "projects/project/topics/topic"})
	require.NoError(t, err)
	return server
}

type message struct {
	ID, Op   string
	Sequence int64
	Key, Row json.RawMessage
}

func published(t *testing.T, server *pstest.Server) (messages []message) {
	for _, m := range server.Messages() {
		var decoded message
		require.NoError(t, json.Unmarshal(m.Data, &decoded))
		messages = append(messages, decoded)
	}
	return messages
}

func TestMessageFormat(t *testing.T) {
	server := emulatePubSub(t)
	f := open(t, topic, secretEnv(""))
	f.apply(f.whole("(1, NULL)"))
	f.apply(f.changes("(1)", ""))
	decoded := published(t, server)
	require.Len(t, decoded, 3)
	for i, want := range []struct {
		op                string
		version           int
		rest, orderingKey string
	}{
		{"reset", 1, "", ""},
		{"upsert", 1, `,"key":{"id":1},"row":{"id":1,"name":null}`, `gold.t{"id":1}`},
		{"delete", 2, `,"key":{"id":1}`, `gold.t{"id":1}`},
	} {
		m := server.Messages()[i]
		require.Equal(t, fmt.Sprintf(`{"format":1,"id":%q,"op":%q,"table":"gold.t","version":%d,"sequence":%d%s}`,
			decoded[i].ID, want.op, want.version, decoded[i].Sequence, want.rest), string(m.Data))
		require.Equal(t, map[string]string{"format": "1", "id": decoded[i].ID, "op": want.op, "table": "gold.t"}, m.Attributes)
		require.Equal(t, want.orderingKey, m.OrderingKey)
	}
}

// consume follows the rules in docs/sinks.md, and returns the rows that a consumer ends up with.
func consume(messages []message) (rows []string) {
	var floor int64
	latest := map[string]message{}
	for _, m := range messages {
		key := string(m.Key)
		if m.Key == nil {
			key = m.ID
		}
		switch {
		case m.Sequence < floor:
		case m.Op == "reset":
			floor = m.Sequence
			maps.DeleteFunc(latest, func(_ string, held message) bool { return held.Sequence < floor })
		case m.Sequence > latest[key].Sequence:
			latest[key] = m
		}
	}
	for _, m := range latest {
		if m.Op == "upsert" {
			rows = append(rows, string(m.Row))
		}
	}
	slices.Sort(rows)
	return rows
}

func TestAConsumerConvergesWhateverTheOrder(t *testing.T) {
	server := emulatePubSub(t)
	f := open(t, topic, secretEnv(""))
	random := rand.New(rand.NewPCG(1, 2))
	converges := func(want ...string) {
		messages := slices.Repeat(published(t, server), 2)
		for range 50 {
			random.Shuffle(len(messages), func(i, j int) { messages[i], messages[j] = messages[j], messages[i] })
			require.Equal(t, want, consume(messages))
		}
	}
	f.apply(f.whole("(1, 'a'), (2, 'b')"))
	f.apply(f.changes("(1)", "(2, 'c'), (NULL, 'n')"))
	converges(`{"id":2,"name":"c"}`, `{"id":null,"name":"n"}`)
	f.version = 0 // The table was made anew.
	f.apply(f.whole("(1, 'x'), (3, 'y')"))
	f.apply(f.changes("(3)", ""))
	converges(`{"id":1,"name":"x"}`)
	f.key = nil
	f.apply(f.whole("(5, 'e'), (5, 'e')"))
	converges(`{"id":5,"name":"e"}`, `{"id":5,"name":"e"}`)
}

// crashingLedger fails to store a finished load once.
type crashingLedger struct {
	memoryLedger
	crashed bool
}

func (l *crashingLedger) Swap(ctx context.Context, prev *replica.Position, next replica.Position) error {
	if next.Sending.Unfinished == "" && !l.crashed {
		l.crashed = true
		return errors.New("crash")
	}
	return l.memoryLedger.Swap(ctx, prev, next)
}

func TestALoadThatIsSentAgainKeepsItsIDs(t *testing.T) {
	server, env := emulatePubSub(t), secretEnv("")
	env.Ledger = new(crashingLedger)
	f := open(t, topic, env)
	load := f.whole("SELECT i, 'x' FROM range(1500) r(i)")
	f.refuse(load, fault.Failed, "crash")
	f.apply(load)
	copies := map[string]int{}
	for _, m := range published(t, server) {
		copies[m.ID]++
	}
	require.Equal(t, slices.Repeat([]int{2}, 1501), slices.Collect(maps.Values(copies)))
}

func TestPubSubLimitsAndAMissingTopic(t *testing.T) {
	server := emulatePubSub(t)
	f := open(t, topic, secretEnv(""))
	f.key = []string{"name"}
	f.apply(f.whole("(1, repeat('k', 2000))"))
	require.Len(t, server.Messages()[1].OrderingKey, 32)
	f.refuse(f.changes("", "(1, repeat('k', 6_000_000))"), fault.Rejected, `name="`+strings.Repeat("k", 99)+" makes", "10 MB")

	f = open(t, sink.PubSub{Project: "project", Topic: "misspelt"}, secretEnv(""))
	f.refuse(f.whole("(1, 'a')"), fault.Failed, "topics/misspelt", "does not exist")
}

// gRPC gives this status when the credentials yield no token.
func TestAFailureToSignInIsNotBlamedOnARole(t *testing.T) {
	server := emulatePubSub(t)
	server.SetAutoPublishResponse(false)
	server.AddPublishResponse(nil, status.Error(codes.Unauthenticated, "transport: per-RPC creds failed"))
	f := open(t, topic, secretEnv(""))
	f.refuse(f.whole("(1, 'a')"), fault.Failed, "not signed in to Pub/Sub", "per-RPC creds failed")
}
