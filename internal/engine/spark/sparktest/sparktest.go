// Package sparktest gives tests a Spark Connect server with two executors, on loopback.
//
// A server takes a while to start, so test processes share the one that ATLAS_TEST_SPARK names.
// The command withspark starts one for them.
package sparktest

import (
	"errors"
	"os"
	"sync"
	"testing"

	"github.com/atlas/atlas/internal/testkit/testenv"
)

// Variable is the environment variable that holds the address of a running server.
const Variable = "ATLAS_TEST_SPARK"

var own = sync.OnceValues(Start)

// Address returns sc://HOST:PORT of the server in ATLAS_TEST_SPARK, or else of Own. It marks the test as slow.
func Address(tb testing.TB) string {
	tb.Helper()
	testenv.Slow(tb)
	if address := os.Getenv(Variable); address != "" {
		return address
	}
	return Own(tb).Address
}

// Own returns the server that belongs to the test process and ends with it. It marks the test as slow.
func Own(tb testing.TB) *Server {
	tb.Helper()
	testenv.Slow(tb)
	server, err := own()
	if errors.Is(err, errNotInstalled) {
		testenv.Missing(tb, err.Error())
	} else if err != nil {
		tb.Fatalf("starting Spark: %v", err)
	}
	return server
}
