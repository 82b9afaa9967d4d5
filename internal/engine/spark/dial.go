package spark

import (
	"crypto/tls"
	"math"
	"net/netip"
	"regexp"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

var headerValue = regexp.MustCompile(`^[ -~]*$`)

// dial makes a channel, which connects when it is first used.
func dial(a schedule.SparkAddress, token string, config *tls.Config) (*grpc.ClientConn, error) {
	ip, err := netip.ParseAddr(a.Host)
	loopback := a.Host == "localhost" || err == nil && ip.IsLoopback()
	transport := insecure.NewCredentials()
	switch {
	case !headerValue.MatchString(token):
		return nil, fault.Usage.Errorf("the token for %s holds a line break or another character that a header cannot", a)
	case a.TLS:
		transport = credentials.NewTLS(config)
	case token != "" && !loopback:
		return nil, fault.Usage.Errorf("the token would travel to %[1]s unencrypted: write %[1]s/;use_ssl=true", a)
	}
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		// A server hangs up on a client that pings more often than every five minutes.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 6 * time.Minute, Timeout: time.Minute}),
	}
	if loopback {
		options = append(options, grpc.WithNoProxy())
	}
	return grpc.NewClient("passthrough:///"+a.Endpoint(), options...)
}
