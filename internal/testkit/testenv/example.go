package testenv

import (
	"context"
	"fmt"
	"os"
	"testing"
)

// ExampleT stands in for the *testing.T that an Example lacks, with the methods that pipelinetest calls.
// Its package's TestMain must call Main.
type ExampleT struct {
	testing.TB
	root string
}

// Main runs the package's tests, and then removes the folders that TempDir made.
func (e *ExampleT) Main(m *testing.M) {
	var err error
	if e.root, err = os.MkdirTemp("", "examples-"); err != nil {
		panic(err)
	}
	m.Run()
	if err := os.RemoveAll(e.root); err != nil {
		panic(err)
	}
}

// Helper does nothing.
func (*ExampleT) Helper() {}

// Context is never cancelled.
func (*ExampleT) Context() context.Context { return context.Background() }

// Errorf prints, so that the Example's output differs from the expected one.
func (*ExampleT) Errorf(format string, args ...any) { fmt.Printf(format+"\n", args...) }

// Fatalf panics.
func (*ExampleT) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

// TempDir returns a new, empty folder.
func (e *ExampleT) TempDir() string {
	dir, err := os.MkdirTemp(e.root, "")
	if err != nil {
		panic(err)
	}
	return dir
}
