package pipeline_test

import (
	"testing"

	"github.com/atlas/atlas/internal/testkit/testenv"
)

// t is what a test would pass. An example has none.
var t = &testenv.ExampleT{}

func TestMain(m *testing.M) { t.Main(m) }
