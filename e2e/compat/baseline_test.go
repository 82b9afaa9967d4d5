// Package compat_test fails on a change that breaks users of the last release: to the Go API, the JSON that commands
// print and read, or the Dagger functions. The tests of package cli do the same for commands, flags and exit codes.
//
// At a release, and only then, renew the baselines:
//
//	go test ./cli ./e2e/compat -run TestCompatible -renew
package compat_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	root   = "../.."
	module = "github.com/atlas/atlas"
)

var renew = flag.Bool("renew", false, "make the present code the baseline, at a release")

// A surface is what users can rely on, one fact to a line.
type surface []string

// promise adds "NAME: fact". A later release may add promises, and must keep this one.
func (s *surface) promise(name, fact string) { *s = append(*s, name+": "+fact) }

// limit adds "NAME ! fact". A later release may drop this limit, and must put no new one on a released name.
func (s *surface) limit(name, fact string) { *s = append(*s, name+" ! "+fact) }

// about returns the promises on a name.
func (s surface) about(name string) (facts []string) {
	for _, line := range s {
		if fact, ok := strings.CutPrefix(line, name+": "); ok {
			facts = append(facts, fact)
		}
	}
	return facts
}

// breaks lists the changes that a user of the released surface would suffer from.
func breaks(released, now surface) (found []string) {
	for _, line := range released {
		if name, _, _ := strings.Cut(line, ": "); !strings.Contains(line, " ! ") && !slices.Contains(now, line) {
			found = append(found, fmt.Sprintf("no longer holds: %s (now %q)", line, now.about(name)))
		}
	}
	for _, line := range now {
		if name, _, limit := strings.Cut(line, " ! "); limit && released.about(name) != nil && !slices.Contains(released, line) {
			found = append(found, "new limit: "+line)
		}
	}
	return found
}

func checkBaseline(t *testing.T, file string, now surface) {
	t.Helper()
	now = slices.Compact(slices.Sorted(slices.Values(now)))
	if *renew && !t.Failed() {
		require.NoError(t, os.WriteFile(file, []byte(strings.Join(now, "\n")+"\n"), 0o666))
	}
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	released := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	require.NotEmpty(t, released)
	for _, change := range breaks(released, now) {
		t.Errorf("%s: %s", file, change)
	}
}

// A change replaces text in a sample's source.
type change struct {
	name, from, to string
	// breaks is part of what the comparison must say, or empty for a compatible change.
	breaks string
}

func checkChanges(t *testing.T, source string, describe func(*testing.T, string) surface, changes []change) {
	released := describe(t, source)
	for _, c := range changes {
		t.Run(c.name, func(t *testing.T) {
			require.Contains(t, source, c.from)
			found := breaks(released, describe(t, strings.ReplaceAll(source, c.from, c.to)))
			if c.breaks == "" {
				assert.Empty(t, found)
			} else {
				assert.Contains(t, strings.Join(found, "\n"), c.breaks)
			}
		})
	}
}
