package deploy

import (
	"crypto/rand"
	"encoding/json"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/protocol/launch"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/modules/aviation"
)

// caller is `dagger call` with the arguments that come before a function's name.
type caller struct {
	args, env []string
}

func (c caller) try(t *testing.T, args ...string) launch.Exit {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "dagger", slices.Concat([]string{"--progress=plain", "call"}, c.args, args)...)
	cmd.Dir = checkout()
	cmd.Env = append(cmd.Environ(), c.env...)
	exit, err := run(cmd)
	require.NoError(t, err)
	return exit
}

func (c caller) call(t *testing.T, args ...string) string {
	t.Helper()
	exit := c.try(t, args...)
	require.Zero(t, exit.Code, "%q\n%s", args, exit.Stderr[max(0, len(exit.Stderr)-4000):])
	return exit.Stdout
}

// deployment is a lake and a source in an emulated bucket, and a PostgreSQL database, all on this machine.
type deployment struct {
	caller
	lake, source *harness.Lake
	password     string
}

func deploy(t *testing.T) deployment {
	t.Helper()
	d := deployment{lake: harness.New(t, aviation.Pipeline), source: harness.New(t)}
	d.lake.URI, d.source.URI = storetest.GCS(t), storetest.GCS(t)
	files, err := fs.Glob(aviation.Pipeline.Sample, "*")
	require.NoError(t, err)
	for _, name := range files {
		d.source.Write(name, sample(t, name))
	}
	database, err := url.Parse(testenv.Postgres(t))
	require.NoError(t, err)
	d.password, _ = database.User.Password()
	d.args = []string{
		"--gcs-emulator=" + strings.Replace(os.Getenv("STORAGE_EMULATOR_HOST"), "http://", "tcp://", 1),
		"with-service", "--name=db", "--service=tcp://" + database.Host,
		"with-secret", "--name=ATLAS_REPLICA_URL", "--value=env://TEST_DATABASE",
	}
	database.Host = "db:" + database.Port()
	d.env = []string{"TEST_DATABASE=" + database.String()}
	return d
}

func trialLake() string { return "--lake=cache://test-" + strings.ToLower(rand.Text()[:8]) }

// This is the one test that may be skipped where skipping is forbidden. ATLAS_TEST_DAGGER insists on it.
func TestOnEngine(t *testing.T) {
	if os.Getenv("ATLAS_TEST_DAGGER") == "" {
		testenv.Slow(t)
		if err := exec.CommandContext(t.Context(), "dagger", "--silent", "core", "version").Run(); err != nil {
			t.Skipf("no Dagger engine is at hand: %v", err)
		}
	}

	t.Run("the sample needs no argument", func(t *testing.T) {
		assert.Regexp(t, `(?s)mode +batch\n.*built-in sample.*aviation succeeded`, caller{}.call(t, "run", "--batch"))
		assert.Regexp(t, `(?s)mode +cdc\n.*aviation succeeded`, caller{}.call(t, "run"))
		exported := harness.New(t)
		caller{}.call(t, "lake", "export", "--path", exported.URI)
		assert.Contains(t, exported.Rows("gold.airfields", "airport_ident", "longest_ft"), "XA01|9800")
	})

	t.Run("an idle run is one container", func(t *testing.T) {
		lake := trialLake()
		caller{}.call(t, "run", lake)
		idle, status := caller{}.try(t, "run", lake), caller{}.try(t, "status", lake)
		assert.Len(t, regexp.MustCompile(`(probe|ingest|transform|validate|replicate|finish) \S+ DONE`).FindAllString(idle.Stderr, -1), 1)
		assert.LessOrEqual(t, strings.Count(idle.Text(), "\n"), 2*strings.Count(status.Text(), "\n"))
		assert.Equal(t, "5", strings.TrimSpace(caller{}.call(t, "table", lake, "--name=gold.airfields", "rows")))
		assert.Contains(t, caller{}.call(t, "diff", lake), "No table would change")
	})

	t.Run("runs on a bucket", func(t *testing.T) {
		d := deploy(t)
		args := []string{"--pipeline=aviation", "--lake", d.lake.URI, "--source", d.source.URI}
		d.call(t, append([]string{"run"}, args...)...)
		assert.Contains(t, d.lake.Rows("gold.airfields", "airport_ident", "longest_ft"), "XA01|9800")

		// Dagger must not answer the same arguments from its cache.
		d.source.Write("runways.csv", longerRunway(t))
		assert.Regexp(t, `database:airfields +\S+ +\d+ +0 +1 +0 `, d.call(t, append([]string{"run"}, args...)...))
		assert.Contains(t, d.lake.Rows("gold.airfields", "airport_ident", "longest_ft"), "XA01|9900")

		bookmarks := d.lake.Bookmarks("aviation")
		require.NotEmpty(t, bookmarks)
		d.source.Write("runways.csv", sample(t, "runways.csv"))
		d.source.Write("countries.csv", duplicateCountry(t))
		out := t.TempDir()
		d.call(t, slices.Concat([]string{"try-run"}, args, []string{"export", "--path", out})...)
		assert.Equal(t, "3\n", read(t, out, "exit-code"))
		var summary schedule.Summary
		require.NoError(t, json.Unmarshal([]byte(read(t, out, "summary.json")), &summary))
		id := summary.Runs[0].ID
		assert.Contains(t, read(t, out, "summary.md"), "atlas replay "+id+" --lake "+d.lake.URI)
		assert.FileExists(t, filepath.Join(out, "reports/pipelines/aviation/reports/silver.runways", id+".json"))

		failed := d.try(t, append([]string{"run"}, args...)...)
		assert.Equal(t, 3, failed.Code)
		assert.Regexp(t, `bronze.countries +failed`, failed.Text())
		assert.NotContains(t, failed.Text(), d.password)
		assert.Equal(t, bookmarks, d.lake.Bookmarks("aviation"))

		// A repair.
		d.call(t, "exec", "--lake", d.lake.URI, "--args=bookmarks,reset,aviation,bronze.runways")
		assert.NotContains(t, d.lake.Bookmarks("aviation"), "bronze.runways")
	})

	t.Run("blocks chain through their references", func(t *testing.T) {
		d := deploy(t)
		chainByHand(t, d.lake, func() { d.source.Write("runways.csv", longerRunway(t)) }, func(kind, id, inputs string) string {
			if kind == launch.Ingest {
				return d.call(t, kind, "--block", id, "--lake", d.lake.URI, "--source", d.source.URI)
			}
			return d.call(t, kind, "--block", id, "--lake", d.lake.URI, "--inputs", inputs)
		})
	})

	t.Run("a refused password is in no output", func(t *testing.T) {
		d, lake := deploy(t), trialLake()
		d.env[0] = strings.Replace(d.env[0], ":"+d.password+"@", ":wrong-s3cr3t@", 1)
		exit := d.try(t, "run", "--pipeline=aviation", lake, "--source=modules/aviation/sample")
		assert.NotZero(t, exit.Code)
		assert.Contains(t, exit.Text(), "password authentication failed")
		assert.NotContains(t, exit.Text(), "wrong-s3cr3t")
	})

	t.Run("a prebuilt binary replays a run", func(t *testing.T) {
		binary, lake, kept := filepath.Join(t.TempDir(), "atlas"), trialLake(), trialLake()
		caller{}.call(t, "build", "export", "--path", binary)
		// A build would fail.
		prebuilt := caller{args: []string{"--binary", binary, "--main=./nowhere"}}
		source := "--source-dir=" + checkout("modules", "aviation", "sample")
		id := regexp.MustCompile(`run +(\S+) of`).FindStringSubmatch(prebuilt.call(t, "run", "--pipeline=aviation", lake, source))
		require.NotNil(t, id)
		prebuilt.call(t, "replay", "--run", id[1], lake, source, strings.Replace(kept, "--lake", "--keep", 1))
		assert.Contains(t, prebuilt.call(t, "exec", kept, "--args=table,read,gold.airfields"), "XA01")
	})
}
