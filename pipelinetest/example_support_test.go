package pipelinetest_test

import (
	"context"
	"fmt"
	"os"
	"testing"
)

// t is what a test would pass. An example has none.
var t = &exampleTest{}

type exampleTest struct {
	testing.TB
	root string
}

func TestMain(m *testing.M) {
	var err error
	if t.root, err = os.MkdirTemp("", "examples-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(t.root)
	m.Run()
}

func (*exampleTest) Helper()                           {}
func (*exampleTest) Context() context.Context          { return context.Background() }
func (*exampleTest) Errorf(format string, args ...any) { fmt.Printf(format+"\n", args...) }
func (*exampleTest) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func (e *exampleTest) TempDir() string {
	dir, err := os.MkdirTemp(e.root, "")
	if err != nil {
		panic(err)
	}
	return dir
}
