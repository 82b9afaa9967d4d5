package deploy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/cli"
	"github.com/atlas/atlas/internal/protocol/launch"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/modules/aviation"
)

// asAtlas makes this test binary behave as atlas, which saves linking one.
const asAtlas = "ATLAS_TEST_AS_ATLAS"

func TestMain(m *testing.M) {
	if os.Getenv(asAtlas) != "" {
		if os.Getenv(asAtlas) == shop.Name {
			cli.Main(shop)
		}
		cli.Main(aviation.Pipeline)
	}
	m.Run()
}

// run waits for a command. The error is for one that did not exit by itself.
func run(cmd *exec.Cmd) (launch.Exit, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		err = nil
	}
	return launch.Exit{Code: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}, err
}

// must runs a program in a folder, with more environment, and returns its output.
func must(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), env...)
	exit, err := run(cmd)
	require.NoError(t, errors.Join(err, exit.Err()), "%s %q", program, args)
	return exit.Stdout
}

// host is a launch.Host that starts processes with nothing but what a container would get.
type host struct {
	root    string
	secrets map[string]string
	// program, if set, names the pipeline to have instead of aviation, and before is called before each process.
	program string
	before  func(launch.Process)

	mutex   sync.Mutex
	started []launch.Process
}

func newHost(t *testing.T) *host { return &host{root: t.TempDir(), secrets: map[string]string{}} }

// command returns a process that has yet to start, and the file of its output.
func (h *host) command(ctx context.Context, p launch.Process) (*exec.Cmd, string, error) {
	h.mutex.Lock()
	h.started = append(h.started, p)
	h.mutex.Unlock()
	if h.before != nil {
		h.before(p)
	}
	self, err := os.Executable()
	if err != nil {
		return nil, "", err
	}
	cmd := exec.CommandContext(ctx, self, p.Args...)
	if cmd.Dir, err = os.MkdirTemp(h.root, "out"); err != nil {
		return nil, "", err
	}
	output := cmd.Dir + ".output"
	lasting, folders := p.Lasting(h.root)
	cmd.Stdin = strings.NewReader(p.Stdin)
	cmd.Env = []string{asAtlas + "=" + cmp.Or(h.program, "1"), "ATLAS_CACHE=" + filepath.Join(h.root, "cache"), lasting + "=" + folders, schedule.OutputVariable + "=" + output}
	for _, name := range p.Secrets {
		cmd.Env = append(cmd.Env, name+"="+h.secrets[name])
	}
	return cmd, output, nil
}

func (h *host) Serve(ctx context.Context, p launch.Process) (string, func(), error) {
	cmd, output, err := h.command(ctx, p)
	if err != nil {
		return "", nil, err
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	cmd.Env = append(cmd.Env, schedule.ListenVariable+"="+free.Addr().String())
	if err := errors.Join(free.Close(), cmd.Start()); err != nil {
		return "", nil, err
	}
	stop := func() { _, _ = cmd.Process.Signal(syscall.SIGTERM), cmd.Wait() }
	// It prints its response only once it listens.
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if printed, _ := os.ReadFile(output); len(printed) > 0 {
			return "http://" + free.Addr().String(), stop, nil
		}
	}
	stop()
	return "", nil, errors.New("the service did not start")
}

func (h *host) Run(ctx context.Context, p launch.Process) (launch.Exit, error) {
	cmd, output, err := h.command(ctx, p)
	if err != nil {
		return launch.Exit{}, err
	}
	exit, err := run(cmd)
	if err != nil || exit.Stdout != "" {
		return exit, errors.Join(err, fmt.Errorf("standard output, which Dagger censors, has %q", exit.Stdout))
	}
	printed, err := os.ReadFile(output)
	exit.Stdout, exit.Files = string(printed), cmd.Dir
	return exit, err
}

// titles returns those of the processes that have started since it was last called.
func (h *host) titles() (titles []string) {
	for _, p := range h.started {
		titles = append(titles, p.Title)
	}
	h.started = nil
	return titles
}

// session opens the default lake, on the sample or on the host's source folder.
func (h *host) session(t *testing.T, sourceDir bool) *launch.Session {
	t.Helper()
	config := launch.Config{Host: h, Root: h.root, SourceDir: sourceDir}
	for name := range h.secrets {
		config.Secrets = append(config.Secrets, name)
	}
	s, err := launch.New(config)
	require.NoError(t, err)
	return s
}

// lake is the default lake and the source folder, which starts as a copy of the sample.
func (h *host) lake(t *testing.T) *harness.Lake {
	t.Helper()
	l := harness.New(t, aviation.Pipeline)
	l.URI, l.Source = h.root+launch.VolumesDir+"/default/lake", h.root+launch.SourceDir
	require.NoError(t, os.CopyFS(l.Source, aviation.Pipeline.Sample))
	return l
}

func sample(t *testing.T, name string) string {
	t.Helper()
	data, err := fs.ReadFile(aviation.Pipeline.Sample, name)
	require.NoError(t, err)
	return string(data)
}

// longerRunway is the sample's runways.csv with XA01's longest runway at 9900 feet. Its size is the same.
func longerRunway(t *testing.T) string {
	t.Helper()
	return strings.Replace(sample(t, "runways.csv"), "XA01,9800", "XA01,9900", 1)
}

// duplicateCountry is a countries.csv that Ingest rejects.
func duplicateCountry(t *testing.T) string {
	t.Helper()
	return sample(t, "countries.csv") + "1,XZ,Twinland,EU,,\n"
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(data)
}

func checkout(path ...string) string {
	return filepath.Join(append([]string{testenv.Root()}, path...)...)
}
