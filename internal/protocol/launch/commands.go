package launch

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

// Reach says whose secrets a command gets. A command runs all its blocks in one process.
type Reach int

const (
	// Lake gives it none.
	Lake Reach = iota
	// Sources gives it those of every block but the sinks.
	Sources
	// Everything gives it all.
	Everything
	// Slots gives it those of the blocks that read a log.
	Slots
)

// Line is a command line, without the program, the lake and the source.
type Line []string

// Text adds a flag, unless its value is empty.
func (l Line) Text(flag, value string) Line {
	if value == "" {
		return l
	}
	return l.List(flag, []string{value})
}

// List adds a flag once for each value.
func (l Line) List(flag string, values []string) Line {
	l = slices.Clone(l)
	for _, value := range values {
		l = append(l, "--"+flag+"="+value)
	}
	return l
}

// Switch adds a flag if it is on.
func (l Line) Switch(flag string, on bool) Line {
	if !on {
		return l
	}
	return l.Text(flag, "true")
}

// Print adds, if it is on, a flag that takes a file, with standard output as that.
func (l Line) Print(flag string, on bool) Line {
	if !on {
		return l
	}
	return l.Text(flag, "-")
}

// Number adds a flag, unless its value is zero.
func (l Line) Number(flag string, value int) Line {
	if value == 0 {
		return l
	}
	return l.Text(flag, strconv.Itoa(value))
}

// Names ends the line with arguments, none of which can be taken for a flag.
func (l Line) Names(names ...string) Line {
	if len(names) == 0 {
		return l
	}
	return slices.Concat(l, []string{"--"}, names)
}

// Command is a call of the binary that is not a step.
type Command struct {
	Line  Line
	Reach Reach
	// Spark gives it Spark's token, if the host has one.
	Spark bool
	// Keep is a lake cache://NAME, whose folder becomes the value of --keep.
	Keep string
	// Files asks for the files that it writes where it starts.
	Files bool
}

// readSource lists the commands that take --source.
var readSource = []string{"run", "plan", "verify", "doctor", "replay", "diff"}

// Command runs a command line on the session's lake and source. An exit code is no error.
func (s *Session) Command(ctx context.Context, c Command) (Exit, error) {
	end := slices.Index(c.Line, "--")
	if end < 0 {
		end = len(c.Line)
	}
	if end == 0 {
		return Exit{}, fault.Usage.Errorf("--args is empty: give a command, as in --args=bookmarks,show")
	}
	for _, arg := range c.Line[:end] {
		if flag, _, _ := strings.Cut(arg, "="); flag == "--lake" || flag == "--source" {
			return Exit{}, fault.Usage.Errorf("%s cannot be part of the command line: it is an argument of the function", flag)
		}
	}
	p := Process{Title: "atlas " + c.Line[0], Google: true, Trials: s.trials(), Files: c.Files, terms: s.terms}
	places := Line{}.Text("lake", s.lake)
	if slices.Contains(readSource, c.Line[0]) {
		p.Source, places = s.config.SourceDir, places.Text("source", s.source)
	}
	if c.Keep != "" {
		folder, ok := s.trial(c.Keep)
		if !ok || folder == s.lake {
			return Exit{}, fault.Usage.Errorf("--keep is %q, and must be a new lake cache://NAME", c.Keep)
		}
		p.Trials, places = true, places.Text("keep", folder)
	}
	p.Args = slices.Concat(c.Line[:end], places, c.Line[end:])
	if runs, sidecars := c.Line.alerts(); (c.Reach != Lake || sidecars) && len(s.config.Secrets) > 0 {
		graph, err := s.Graph(ctx)
		if err != nil {
			return Exit{}, err
		}
		p.Secrets = s.held(merged(alertSecretsOf(graph, runs, sidecars), secretsOf(graph, func(n schedule.Node) bool {
			return c.Reach == Everything || c.Reach == Sources && n.Kind != Replicate || c.Reach != Lake && n.Log
		})))
	}
	if c.Spark {
		p.Secrets = append(p.Secrets, s.held([]string{schedule.TokenVariable})...)
	}
	exit, err := s.config.Host.Run(ctx, p)
	if exit.Stderr = s.terms(exit.Stderr); !printsRows(c.Line) {
		exit.Stdout = s.terms(exit.Stdout)
	} else if c.Line[0] == "diff" {
		exit.Stdout = s.places(exit.Stdout)
	}
	return exit, err
}

// Reports fetches, as the exit's files, the quality reports that the flags of `atlas export reports` select.
func (s *Session) Reports(ctx context.Context, flags Line) (Exit, error) {
	return s.Command(ctx, Command{Line: append(Line{"export", "reports", "."}, flags...), Files: true})
}

// RunLine spells a run's options as the flags of `atlas run`.
func RunLine(o schedule.Options) Line {
	return Line{"run"}.Switch("batch", o.Batch).Text("where", o.Where).Switch("dry-run", o.DryRun).
		Switch("downstream", o.Downstream).List("allow-shrink", o.AllowShrink).List("skip-file", o.SkipFiles).
		Switch("takeover", o.Takeover).Text("wait", o.Wait).Number("parallel", o.Parallel).Text("memory", o.Memory).
		List("engine", o.Engines).List("select", o.Select).Text("base", o.Base)
}
