package spark

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/atlas/atlas/internal/base/retry"
	"github.com/atlas/atlas/internal/base/secret"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/spark/sparksql"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

const (
	service = "/spark.connect.SparkConnectService/"
	// patience bounds the calls that tidy up, which are made even after a cancellation.
	patience = 15 * time.Second
)

// fileSettings are those on which reading and writing Parquet depend.
var fileSettings = map[string]string{
	"spark.sql.parquet.outputTimestampType":       "TIMESTAMP_MICROS",
	"spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
	"spark.sql.parquet.datetimeRebaseModeInRead":  "CORRECTED",
	"spark.sql.parquet.int96RebaseModeInRead":     "CORRECTED",
	"spark.sql.parquet.writeLegacyFormat":         "false",
	"spark.sql.parquet.fieldId.read.enabled":      "true",
	"spark.sql.files.ignoreMissingFiles":          "false",
	"spark.sql.files.ignoreCorruptFiles":          "false",
	// Each task writes its own files, so a little data must not be spread over every core.
	"spark.sql.files.minPartitionNum":                        "1",
	"spark.sql.files.openCostInBytes":                        "262144",
	"spark.sql.adaptive.coalescePartitions.parallelismFirst": "false",
}

// client is one session on the server, which begins with the first call.
type client struct {
	conn    *grpc.ClientConn
	address schedule.SparkAddress
	token   string
	id      string
	// serverID is the server's name for the session. With it, a server that has lost the session
	// refuses a call, instead of running it in a new session with other settings.
	serverID string
}

// request makes a message of the session. Its own fields are given in JSON.
func (c *client) request(kind, fields string) (message, error) {
	if c.serverID != "" && kind != "ReleaseSessionRequest" {
		fields += `, "clientObservedServerSideSessionId": ` + quote(c.serverID)
	}
	return parseMessage(kind, fmt.Sprintf(`{"sessionId": %s, "userContext": {"userId": "atlas"}, %s}`, quote(c.id), fields))
}

func (c *client) withHeaders(ctx context.Context) context.Context {
	headers := metadata.MD{}
	if c.token != "" {
		headers.Set("authorization", "Bearer "+c.token)
	}
	return metadata.NewOutgoingContext(ctx, headers)
}

// call makes a call that does no harm if it is repeated. Once the server has answered, a lost connection is retried.
func (c *client) call(ctx context.Context, method, fields string) (response message, err error) {
	err = retry.Do(ctx, func(err error) bool { return c.serverID != "" && dropped(err) }, func(ctx context.Context) error {
		response, err = c.callOnce(ctx, method, fields)
		return err
	})
	return response, c.explain(ctx, err)
}

func (c *client) callOnce(ctx context.Context, method, fields string) (message, error) {
	request, err := c.request(method+"Request", fields)
	if err != nil {
		return message{}, err
	}
	response := newMessage(method + "Response")
	return response, c.conn.Invoke(c.withHeaders(ctx), service+method, request.Interface(), response.Interface())
}

// dropped reports whether the connection failed, and not the call. gRPC reports a stream that was reset or cut short
// as Internal, as Spark does its own errors, but those come with details.
func dropped(err error) bool {
	failure := status.Convert(err)
	return failure.Code() == codes.Unavailable || failure.Code() == codes.Internal && len(failure.Proto().GetDetails()) == 0
}

func (c *client) begin(ctx context.Context) error {
	if c.serverID != "" {
		return nil
	}
	settings := maps.Clone(fileSettings)
	maps.Copy(settings, sparksql.Settings)
	pairs := sqltext.Map(slices.Sorted(maps.Keys(settings)), func(key string) string {
		return fmt.Sprintf(`{"key": %s, "value": %s}`, quote(key), quote(settings[key]))
	})
	response, err := c.call(ctx, "Config", `"operation": {"set": {"pairs": `+array(pairs)+`}}`)
	if err != nil {
		return err
	}
	if c.serverID = response.get("server_side_session_id").String(); c.serverID == "" {
		return fmt.Errorf("the server at %s is too old: Atlas needs Spark 4", c.address)
	}
	return nil
}

// analyze returns the schema of a relation.
func (c *client) analyze(ctx context.Context, relation string) (message, error) {
	if err := c.begin(ctx); err != nil {
		return message{}, err
	}
	response, err := c.call(ctx, "AnalyzePlan", `"schema": {"plan": {"root": `+relation+`}}`)
	if err != nil {
		return message{}, err
	}
	return response.child("schema").child("schema"), nil
}

// tidy makes a call whose failure changes nothing for the caller: the server ends what its client has left.
func (c *client) tidy(ctx context.Context, method, fields string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	_, _ = c.callOnce(ctx, method, fields)
}

func (c *client) close() {
	if c.serverID != "" {
		c.tidy(context.Background(), "ReleaseSession", `"clientType": "atlas"`)
	}
}

var (
	// noise begins what follows the message proper: a stack trace, a plan or an excerpt of generated SQL.
	noise = regexp.MustCompile(`\s+SQLSTATE: |\n\s+at |\n== |;\n|\nDriver stacktrace|\nJVM stacktrace|\. Use .try_| If necessary set `)
	// lastFailure precedes the cause in the message of a job that failed.
	lastFailure = regexp.MustCompile(`(?s)^.*?most recent failure: Lost task [^\n]*?\): `)
	// refusals are the errors with which Spark turns down a valid query that it cannot plan.
	refusals = regexp.MustCompile(`^\[(UNSUPPORTED_|AGGREGATE_FUNCTION_WITH_NONDETERMINISTIC|DATATYPE_MISMATCH|INVALID_NON_DETERMINISTIC|INVALID_LAMBDA|INVALID_INLINE_TABLE|INVALID_WINDOW)`)
)

func (c *client) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// The status is taken as it came, without what retrying has added to its text.
	failure := status.Convert(err)
	if cause := errors.Unwrap(err); cause != nil {
		failure = status.Convert(cause)
	}
	text := lastFailure.ReplaceAllString(strings.TrimSpace(failure.Message()), "")
	text = secret.Mask("***", c.token).Text(text)
	text = strings.TrimPrefix(noise.Split(text, 2)[0], "[USER_RAISED_EXCEPTION] ")
	switch code := failure.Code(); {
	case code == codes.Unavailable:
		return fmt.Errorf("cannot reach Spark at %s: %s; check the address, use_ssl, and that the server is running", c.address, text)
	case code == codes.Unauthenticated || code == codes.PermissionDenied:
		return fmt.Errorf("access to Spark at %s was refused: %s; check the token", c.address, text)
	case code == codes.Unimplemented:
		return fmt.Errorf("%s is not a Spark Connect server of version 4: %s", c.address, text)
	case strings.HasPrefix(text, "[INVALID_HANDLE.SESSION_"):
		return fmt.Errorf("the server at %s has restarted or ended the session: run again", c.address)
	case refusals.MatchString(text):
		return refused(text)
	default:
		return queryError(text)
	}
}

// queryError is Spark's own word on a query, as opposed to a failure to reach it.
type queryError string

func (e queryError) Error() string { return "on Spark: " + string(e) }

func refused(text string) error { return fmt.Errorf("%w: Spark says: %s", engine.ErrUnsupported, text) }
