// Package launch drives a pipeline binary from outside, one process for each step or command. It decides what
// every process is told and what it may reach. The Dagger module supplies a Host that makes each one a container,
// so the package needs neither cgo nor Dagger.
package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

// The folders that a Host provides, below Session.Root.
const (
	// SourceDir holds the source, if that is a folder.
	SourceDir = "/source"
	// VolumesDir holds the project's trial lakes, and outlasts the process.
	VolumesDir = "/volumes"
	// WorkDir is where a process starts. It is empty.
	WorkDir = "/out"
)

// TrialLake is the lake where none is named.
const TrialLake = location.Volume + "://default"

var volumeName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)

// Process is one call of the binary, with all that it may reach.
type Process struct {
	// Title names it in progress output.
	Title string
	Args  []string
	Stdin string
	// Secrets names the secrets to put in its environment.
	Secrets []string
	// Google gives it the Google credentials, Source the source folder, and Trials VolumesDir.
	Google, Source, Trials bool
	// Files asks for what it leaves in WorkDir.
	Files bool
	// Pure is set if it reads nothing but the binary, so that an earlier outcome will do.
	Pure bool

	terms func(string) string
}

// Lasting returns the variable that tells the process which folders outlast it, below the root of the host's.
func (p Process) Lasting(root string) (name, value string) {
	// An empty list would switch the check off.
	if value = os.DevNull; p.Trials {
		value = root + VolumesDir
	}
	if p.Files {
		value += string(filepath.ListSeparator) + "."
	}
	return location.LastingVariable, value
}

// Failure says in the caller's terms why the process failed, or returns nil.
func (p Process) Failure(e Exit) error {
	e.Stdout = ""
	if _, reason, ok := strings.Cut(e.Stderr, ": "); ok && p.terms != nil {
		e.Stderr = p.terms(reason)
	}
	return e.Err()
}

// Exit is how a process ended.
type Exit struct {
	Code           int
	Stdout, Stderr string
	// Files is the host's handle for WorkDir, if the process asked for one.
	Files string
}

// Host runs processes, from several goroutines. Each call runs one afresh, whatever ran before.
type Host interface {
	// Run returns an error only if the process did not get to exit by itself.
	Run(ctx context.Context, p Process) (Exit, error)
	// Serve starts a process that listens at the address in schedule.ListenVariable, and returns a URL once it does.
	// The process goes on until stop is called. It gets no Stdin.
	Serve(ctx context.Context, p Process) (url string, stop func(), _ error)
}

// Failure is a command or a run that failed.
type Failure struct {
	// Code is the exit code, and Text all that there is to tell.
	Code int
	Text string
}

func (f *Failure) Error() string { return f.Text }

// Config says where a Session's processes run, and on what.
type Config struct {
	Host Host
	// Root is the folder below which the host provides its folders. It is empty for containers.
	Root string
	// Lake is gs://bucket/prefix, or cache://NAME for a volume. The default is TrialLake.
	Lake string
	// Source is gs://bucket/prefix. SourceDir says that the host has a source folder instead.
	Source    string
	SourceDir bool
	// SourceName is that folder's path in the project, if it lies there.
	SourceName string
	// Notify, if set, is told when a run starts to wait for another.
	Notify func(message string)
	// Secrets names the secrets that the host has, and Google says that it has credentials or an emulator.
	Secrets []string
	Google  bool
}

// Session runs one binary on one lake.
type Session struct {
	config Config
	graph  *schedule.Graph
	// lake and source are as the processes see them.
	lake, source string
}

// New checks the lake and the source. It starts nothing.
func New(c Config) (*Session, error) {
	c.Lake = cmp.Or(c.Lake, TrialLake)
	s := &Session{config: c, lake: c.Lake, source: c.Source}
	if !location.InBucket(c.Lake) {
		folder, ok := s.trial(c.Lake)
		if !ok {
			return nil, fault.Usage.Errorf("--lake is %q, and a container cannot write there: give gs://bucket/prefix, "+
				`or cache://NAME (lower-case letters, digits, "_" and "-") for trying things out`, c.Lake)
		}
		s.lake = folder
	}
	switch {
	case c.SourceDir && c.Source != "":
		return nil, fault.Usage.Errorf("give --source or --source-dir, not both")
	case c.SourceDir:
		s.source = c.Root + SourceDir
	case c.Source != "" && !location.InBucket(c.Source):
		return nil, fault.Usage.Errorf("--source is %q, and must be gs://bucket/prefix or a folder inside the project: "+
			"give any other folder as --source-dir", c.Source)
	}
	for _, uri := range []string{c.Lake, c.Source} {
		if location.InBucket(uri) && !c.Google {
			return nil, needsGoogle(uri)
		}
	}
	return s, nil
}

// trial finds the lake cache://NAME.
func (s *Session) trial(uri string) (folder string, ok bool) {
	scheme, name := location.Cut(uri)
	return path.Join(s.config.Root+VolumesDir, name, "lake"), scheme == location.Volume && volumeName.MatchString(name)
}

func (s *Session) trials() bool { return !location.InBucket(s.lake) }

// base returns the value of --base as the processes see it.
func (s *Session) base(uri string) (string, error) {
	switch folder, ok := s.trial(uri); {
	case uri == "":
		return "", nil
	case location.InBucket(uri) && !s.config.Google:
		return "", needsGoogle(uri)
	case location.InBucket(uri):
		return uri, nil
	case ok && s.trials():
		return folder, nil
	}
	return "", fault.Usage.Errorf("--base is %q, and must be gs://bucket/prefix, or cache://NAME if --lake is such a lake too", uri)
}

func needsGoogle(uri string) error {
	return fault.Usage.Errorf("%s needs --google-credentials or --gcs-emulator, before the function's name", uri)
}

// Graph asks the binary for its pipelines, once, and checks the host's secrets against them.
func (s *Session) Graph(ctx context.Context) (schedule.Graph, error) {
	if s.graph != nil {
		return *s.graph, nil
	}
	exit, err := s.config.Host.Run(ctx, Process{Title: "graph", Args: []string{"plan", "--graph", "--json"}, Pure: true})
	if err = cmp.Or(err, exit.Err()); err != nil {
		return schedule.Graph{}, err
	}
	var graph schedule.Graph
	if err := json.Unmarshal([]byte(exit.Stdout), &graph); err != nil {
		return graph, fmt.Errorf("the binary printed no graph, so its main function does not call cli.Main: %w", err)
	}
	if graph.Format != schedule.Format {
		return graph, fault.Usage.Errorf("the binary's steps have format %d, and the module's %d: use the same release of Atlas for both",
			graph.Format, schedule.Format)
	}
	// A misspelt name would go unnoticed where a block has a default.
	named := merged(secretsOf(graph, func(schedule.Node) bool { return true }), alertSecretsOf(graph, true, true))
	for _, name := range s.config.Secrets {
		if !slices.Contains(named, name) && name != schedule.TokenVariable {
			return graph, fault.Usage.Errorf("no block names the secret %s, nor do any Alerts (the secrets in the code are: %s)", name, cmp.Or(strings.Join(named, ", "), "none"))
		}
	}
	s.graph = &graph
	return graph, nil
}

func secretsOf(g schedule.Graph, keep func(schedule.Node) bool) []string {
	var names []string
	for _, p := range g.Pipelines {
		for _, n := range p.Blocks {
			if keep(n) {
				names = append(names, n.Secrets...)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// held keeps the names of the secrets that the host has. A block that misses one says so itself.
func (s *Session) held(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !slices.Contains(s.config.Secrets, name) })
}

// Text is all that the process printed.
func (e Exit) Text() string {
	if e.Stdout == "" || e.Stderr == "" {
		return e.Stdout + e.Stderr
	}
	return strings.TrimRight(e.Stdout, "\n") + "\n\n" + e.Stderr
}

// Err returns a Failure unless the process succeeded.
func (e Exit) Err() error {
	if e.Code == 0 {
		return nil
	}
	return &Failure{Code: e.Code, Text: cmp.Or(strings.TrimSpace(e.Text()), fmt.Sprint("exit code ", e.Code))}
}
