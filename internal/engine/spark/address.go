package spark

import (
	"cmp"
	"crypto/tls"
	"math"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"

	"github.com/atlas/atlas/internal/base/fault"
)

const defaultPort = "15002"

var (
	headerName  = regexp.MustCompile(`^[a-z0-9_.-]+$`)
	headerValue = regexp.MustCompile(`^[ -~]*$`)
)

// address is a parsed Spark Connect address.
type address struct {
	host, port string
	secure     bool
	user       string
	headers    metadata.MD
}

// String leaves out the parameters, which may be confidential.
func (a address) String() string { return "sc://" + net.JoinHostPort(a.host, a.port) }

func parseAddress(text string) (address, error) {
	// The text is not shown, in case it holds a secret.
	malformed := fault.Usage.Errorf("the address of a Spark server must be like sc://HOST:PORT or sc://HOST:PORT/;use_ssl=true")
	server, parameters, _ := strings.Cut(text, ";")
	u, err := url.Parse(server)
	if err != nil || u.Scheme != "sc" || u.Hostname() == "" || u.User != nil || strings.TrimPrefix(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return address{}, malformed
	}
	a := address{host: u.Hostname(), port: cmp.Or(u.Port(), defaultPort), user: "atlas", headers: metadata.MD{}}
	if _, err := strconv.ParseUint(a.port, 10, 16); err != nil {
		return address{}, malformed
	}
	for parameter := range strings.FieldsFuncSeq(parameters, func(r rune) bool { return r == ';' }) {
		name, escaped, ok := strings.Cut(parameter, "=")
		value, err := url.PathUnescape(escaped)
		switch name = strings.ToLower(name); {
		case !ok || err != nil || !headerName.MatchString(name) || !headerValue.MatchString(value):
			return address{}, malformed
		case name == "token" || name == "authorization":
			return address{}, fault.Usage.Errorf("the address of %s holds a token: give that as a secret instead", a)
		case name == "use_ssl":
			if a.secure, err = strconv.ParseBool(value); err != nil {
				return address{}, malformed
			}
		case name == "user_id":
			a.user = value
		default:
			a.headers.Append(name, value)
		}
	}
	return a, nil
}

func (a address) loopback() bool {
	ip, err := netip.ParseAddr(a.host)
	return a.host == "localhost" || err == nil && ip.IsLoopback()
}

// dial makes a channel, which connects when it is first used.
func (a address) dial(token string, config *tls.Config) (*grpc.ClientConn, error) {
	transport := insecure.NewCredentials()
	switch {
	case !headerValue.MatchString(token):
		return nil, fault.Usage.Errorf("the token for %s holds a line break or another character that a header cannot", a)
	case a.secure:
		transport = credentials.NewTLS(config)
	case token != "" && !a.loopback():
		return nil, fault.Usage.Errorf("the token would travel to %[1]s unencrypted: write %[1]s/;use_ssl=true", a)
	}
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		// A server hangs up on a client that pings more often than every five minutes.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 6 * time.Minute, Timeout: time.Minute}),
	}
	if a.loopback() {
		options = append(options, grpc.WithNoProxy())
	}
	return grpc.NewClient("passthrough:///"+net.JoinHostPort(a.host, a.port), options...)
}
