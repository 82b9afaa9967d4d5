// Package testenv gives tests the servers and data that they need, or skips them with the reason.
package testenv

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
)

// Missing skips the test because something it needs is not here.
// With ATLAS_TEST_STRICT set, as in .ci/run, it fails the test instead.
func Missing(tb testing.TB, reason string) {
	tb.Helper()
	if os.Getenv("ATLAS_TEST_STRICT") != "" {
		tb.Fatalf("cannot run, and ATLAS_TEST_STRICT forbids skipping: %s", reason)
	}
	tb.Skip(reason)
}

// Root returns the top folder of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Shared returns the path of a data set in the folder "shared" beside the checkout.
func Shared(tb testing.TB, name string) string {
	tb.Helper()
	path := filepath.Join(Root(), "..", "shared", name)
	if _, err := os.Stat(path); err != nil {
		Missing(tb, "the data set ../shared/"+name+" is not beside the checkout")
	}
	return path
}

// Slow skips a long test, unless ATLAS_TEST_SLOW or ATLAS_TEST_STRICT is set.
func Slow(tb testing.TB) {
	tb.Helper()
	if os.Getenv("ATLAS_TEST_SLOW")+os.Getenv("ATLAS_TEST_STRICT") == "" {
		tb.Skip("slow: set ATLAS_TEST_SLOW=1 to run it")
	}
}

// Number returns the whole number in an environment variable, or the usual one if that is not set.
func Number(tb testing.TB, name string, usual uint64) uint64 {
	tb.Helper()
	if os.Getenv(name) == "" {
		return usual
	}
	value, err := strconv.ParseUint(os.Getenv(name), 10, 64)
	if err != nil {
		tb.Fatalf("%s: %v", name, err)
	}
	return value
}
