package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/protocol/summary"
	"github.com/atlas/atlas/pipeline"
)

// Outcome is how a run or a command ended, for people and for workflows.
type Outcome struct {
	// Code is the exit code that the binary would have had.
	Code           int
	Text, Markdown string
	// JSON is what `atlas run --json` prints. It is empty if the run could not start.
	JSON string
	// Runs holds the ids of the runs that wrote quality reports.
	Runs []string
	// Tables are the outputs as the runs left them.
	Tables []pipeline.Ref
}

// Err returns a Failure unless all went well.
func (o Outcome) Err() error { return Exit{Code: o.Code, Stdout: o.Text}.Err() }

// Ended is the outcome of a command, or of the error that kept it from running.
func Ended(title string, exit Exit, err error) Outcome {
	if err != nil {
		failure := AsFailure(err)
		exit = Exit{Code: failure.Code, Stderr: failure.Text + "\n"}
	}
	var markdown strings.Builder
	summary.MarkdownCommand(&markdown, title, exit.Code, exit.Text())
	return Outcome{Code: exit.Code, Text: exit.Text(), Markdown: markdown.String()}
}

// AsFailure gives any error its exit code.
func AsFailure(err error) *Failure {
	code := fault.Of(err).ExitCode()
	if failure, ok := errors.AsType[*Failure](err); ok {
		code = failure.Code
	}
	return &Failure{Code: code, Text: err.Error()}
}

// Run runs the named pipelines, or all, with each step in a process of its own.
func (s *Session) Run(ctx context.Context, names []string, o schedule.Options) Outcome {
	result, err := s.walk(ctx, names, o)
	if len(result.Runs) == 0 {
		return Ended("run", Exit{}, err)
	}
	var outcome Outcome
	var text, markdown strings.Builder
	for i, record := range result.Runs {
		if i > 0 {
			text.WriteString("\n")
		}
		replay := s.replay(record)
		summary.Text(&text, record)
		summary.Markdown(&markdown, record, replay)
		if record.ID != "" && record.Error != nil && !strings.HasPrefix(record.Error.Message, "block ") {
			fmt.Fprintln(&text, record.Error.Message)
		}
		if replay != "" {
			fmt.Fprintf(&text, "\nto repeat it with read access only:\n%s", replay)
		}
		if reported(record) {
			outcome.Runs = append(outcome.Runs, record.ID)
		}
		for _, block := range record.Blocks {
			for _, ref := range block.Refs() {
				ref.URI = s.places(ref.URI)
				outcome.Tables = append(slices.DeleteFunc(outcome.Tables, func(earlier pipeline.Ref) bool { return earlier.Name == ref.Name }), ref)
			}
		}
	}
	data, encodeErr := json.MarshalIndent(result, "", "  ")
	if err = cmp.Or(err, result.Err(), encodeErr); err != nil {
		outcome.Code = AsFailure(err).Code
	}
	outcome.Text, outcome.Markdown, outcome.JSON = s.terms(text.String()), s.terms(markdown.String()), s.places(string(data))+"\n"
	return outcome
}

func (s *Session) walk(ctx context.Context, names []string, o schedule.Options) (_ schedule.Summary, err error) {
	if o.Base, err = s.base(o.Base); err != nil {
		return schedule.Summary{}, err
	}
	if o.DryRun {
		return s.dryRun(ctx, names, o)
	}
	graph, err := s.Graph(ctx)
	if err != nil {
		return schedule.Summary{}, err
	}
	return schedule.Walk(ctx, graph, names, s.placed(o), &executor{Session: s, pipelines: graph}, schedule.Silent{})
}

// dryRun takes one process, because the tables that a dry run would write exist only there.
func (s *Session) dryRun(ctx context.Context, names []string, o schedule.Options) (schedule.Summary, error) {
	var result schedule.Summary
	exit, err := s.Command(ctx, Command{Line: RunLine(o).Switch("json", true).Names(names...), Reach: Everything})
	if err != nil {
		return result, err
	}
	err = json.Unmarshal([]byte(exit.Stdout), &result)
	return result, cmp.Or(exit.Err(), err)
}

func reported(r schedule.Record) bool {
	for _, b := range r.Blocks {
		// A block that failed may have written its report first.
		if r.ID != "" && !r.Options.DryRun && (b.Report != "" || b.Kind == Validate && b.Status == schedule.Failed) {
			return true
		}
	}
	return false
}

var commitHash = regexp.MustCompile(`^[0-9a-f]{40,64}$`)

// replay returns the shell commands that repeat a failed run, or "" for any other.
func (s *Session) replay(r schedule.Record) string {
	if r.Status != schedule.Failed || r.ID == "" || r.Options.DryRun {
		return ""
	}
	var commands strings.Builder
	id, lake := quote(r.ID), quote(s.config.Lake)
	call, source := "dagger call", ""
	if commitHash.MatchString(r.Revision) {
		fmt.Fprintf(&commands, "git checkout %s\n", r.Revision)
		call += " --revision " + r.Revision
	}
	if location.InBucket(s.lake) || location.InBucket(s.source) {
		call += ` --google-credentials "file://$HOME/.config/gcloud/application_default_credentials.json"`
	}
	if s.config.SourceName != "" {
		source = " --source " + quote(s.config.SourceName)
	} else if s.config.SourceDir {
		source = " # and the run's --source-dir"
	}
	fmt.Fprintf(&commands, "%s replay --run %s --lake %s%s\n", call, id, lake, source)
	if location.InBucket(s.lake) {
		fmt.Fprintf(&commands, "# or, without containers:\natlas replay %s --lake %s%s\n", id, lake, strings.Replace(source, "-dir", "", 1))
	}
	return commands.String()
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_./:-]+$`)

func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(summary.Line(word), "'", `'\''`) + "'"
}
