package chain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"dagger.io/dagger"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"github.com/atlas/atlas/internal/protocol/launch"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/pipeline"
)

// Error turns an error into one that makes `dagger call` print its text and exit with the binary's own code.
func Error(err error) error {
	if _, fromEngine := errors.AsType[*gqlerror.Error](err); err == nil || fromEngine {
		return err
	}
	failure := launch.AsFailure(err)
	return &gqlerror.Error{Message: failure.Text, Extensions: map[string]any{"_type": "EXEC_ERROR", "exitCode": failure.Code}}
}

// Run runs pipelines. If they fail, the summary is in the error.
func (c *Chain) Run(ctx context.Context, p Place, names []string, o schedule.Options) (launch.Outcome, error) {
	session, err := c.Open(ctx, p)
	if err != nil {
		return launch.Outcome{}, err
	}
	outcome := session.Run(ctx, names, o)
	return outcome, outcome.Err()
}

// TryRun runs pipelines, and returns the ID of a directory with their outcome and reports whether or not they fail.
func (c *Chain) TryRun(ctx context.Context, p Place, names []string, o schedule.Options) (string, error) {
	session, err := c.Open(ctx, p)
	if err != nil {
		return c.pack(ctx, launch.Ended("run", launch.Exit{}, err), nil)
	}
	outcome := session.Run(ctx, names, o)
	folders := map[string]string{}
	if len(outcome.Runs) > 0 {
		folders["reports"] = reports(ctx, session, &outcome, launch.Line{}.List("run", outcome.Runs))
	}
	return c.pack(ctx, outcome, folders)
}

// Command runs a command in one container. An exit code other than 0 is an error.
func (c *Chain) Command(ctx context.Context, p Place, command launch.Command) (launch.Exit, error) {
	session, err := c.Open(ctx, p)
	if err != nil {
		return launch.Exit{}, err
	}
	exit, err := session.Command(ctx, command)
	return exit, cmp.Or(err, exit.Err())
}

// TryCommand is to Command what TryRun is to Run. With withReports it also fetches the reports written meanwhile.
func (c *Chain) TryCommand(ctx context.Context, p Place, command launch.Command, withReports bool) (string, error) {
	title := strings.Join(append([]string{"atlas"}, command.Line...), " ")
	session, err := c.Open(ctx, p)
	if err != nil {
		return c.pack(ctx, launch.Ended(title, launch.Exit{}, err), nil)
	}
	started := time.Now()
	command.Files = true
	exit, err := session.Command(ctx, command)
	outcome, folders := launch.Ended(title, exit, err), map[string]string{"files": exit.Files}
	if withReports && err == nil {
		// The minute covers the start of the next container, and a bucket whose clock differs.
		since := (time.Since(started) + time.Minute).Round(time.Second)
		folders["reports"] = reports(ctx, session, &outcome, launch.Line{}.Text("since", since.String()))
	}
	return c.pack(ctx, outcome, folders)
}

// reports returns the ID of the exported reports. A failure joins the outcome's text and leaves its code alone.
func reports(ctx context.Context, session *launch.Session, outcome *launch.Outcome, flags launch.Line) string {
	exit, err := session.Reports(ctx, flags)
	if err != nil || exit.Code != 0 {
		failed := launch.Ended("atlas export reports", exit, err)
		outcome.Text += "\nthe reports could not be fetched: " + failed.Text
		outcome.Markdown += failed.Markdown
	}
	return exit.Files
}

func (c *Chain) pack(ctx context.Context, o launch.Outcome, folders map[string]string) (string, error) {
	directory := c.client.Directory().WithNewFile("exit-code", fmt.Sprintln(o.Code)).
		WithNewFile("summary.txt", o.Text).WithNewFile("summary.md", o.Markdown)
	if o.JSON != "" {
		directory = directory.WithNewFile("summary.json", o.JSON)
	}
	for name, id := range folders {
		if id != "" {
			directory = directory.WithDirectory(name, dagger.Ref[*dagger.Directory](c.client, dagger.ID(id)))
		}
	}
	id, err := quietly(ctx, "outcome", directory.ID)
	return string(id), err
}

// Block runs one block. See launch.Session.Block.
func (c *Chain) Block(ctx context.Context, p Place, kind, pipelineName, block, inputs string, o schedule.Options) (string, error) {
	session, err := c.Open(ctx, p)
	if err != nil {
		return "", err
	}
	return session.Block(ctx, kind, pipelineName, block, inputs, o)
}

// Table describes a table. See launch.Session.Table.
func (c *Chain) Table(ctx context.Context, p Place, ref pipeline.Ref) (launch.Table, error) {
	session, err := c.Open(ctx, p)
	if err != nil {
		return launch.Table{}, err
	}
	return session.Table(ctx, ref)
}

// Export returns the ID of a file with a table's rows.
func (c *Chain) Export(ctx context.Context, p Place, ref pipeline.Ref, format string) (string, error) {
	session, err := c.Open(ctx, p)
	if err != nil {
		return "", err
	}
	files, name, err := session.Export(ctx, ref, format)
	if err != nil {
		return "", err
	}
	id, err := c.directory(files).File(name).ID(ctx)
	return string(id), err
}
