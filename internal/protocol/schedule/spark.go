package schedule

import (
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
)

const sparkScheme = "sc://"

var hostName = regexp.MustCompile(`^[A-Za-z0-9._:-]+$`)

// SparkAddress is where a Spark Connect server listens.
type SparkAddress struct {
	Host, Port string
	TLS        bool
}

// ParseSparkAddress reads sc://HOST:PORT, perhaps followed by /;use_ssl=true. An error does not repeat the text,
// since that may hold a secret.
func ParseSparkAddress(text string) (SparkAddress, error) {
	rest, ok := strings.CutPrefix(text, sparkScheme)
	endpoint, parameters, _ := strings.Cut(rest, "/")
	if ok && (strings.Contains(endpoint, "@") || strings.Contains(strings.ToLower(rest), "token=")) {
		return SparkAddress{}, fault.Usage.Errorf("--engine is stored in the run's record, so it cannot hold a token or a password: put the token in %s", TokenVariable)
	}
	host, port, err := net.SplitHostPort(endpoint)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if !ok || err != nil || !hostName.MatchString(host) {
		return SparkAddress{}, fault.Usage.Errorf("--engine must be duckdb or sc://HOST:PORT, or for one block TABLE=duckdb or TABLE=sc://HOST:PORT")
	}
	if !slices.Contains([]string{"", ";use_ssl=true", ";use_ssl=false"}, parameters) {
		return SparkAddress{}, fault.Usage.Errorf("--engine takes one parameter, as in sc://HOST:PORT/;use_ssl=true")
	}
	return SparkAddress{Host: host, Port: port, TLS: parameters == ";use_ssl=true"}, nil
}

// Endpoint returns HOST:PORT.
func (a SparkAddress) Endpoint() string { return net.JoinHostPort(a.Host, a.Port) }

func (a SparkAddress) String() string { return sparkScheme + a.Endpoint() }
