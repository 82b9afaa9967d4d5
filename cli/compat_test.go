package cli

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/fault"
)

// baseline is the command line of the last release, in the format of those in e2e/compat.
const baseline = "testdata/compat/commands.txt"

var renew = flag.Bool("renew", false, "make the present code the baseline, at a release")

func TestCompatibleCommands(t *testing.T) {
	now := describeCommand("atlas", new(app).root())
	for _, class := range []fault.Class{fault.Failed, fault.Usage, fault.Rejected, fault.Busy, fault.Overtaken} {
		now = append(now, fmt.Sprintf("error class %s: exit code %d", class, class.ExitCode()))
	}
	if *renew {
		require.NoError(t, os.WriteFile(baseline, []byte(strings.Join(now, "\n")+"\n"), 0o666))
	}
	text, err := os.ReadFile(baseline)
	require.NoError(t, err)
	released := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	require.NotEmpty(t, released)
	for _, change := range breaks(released, now) {
		t.Errorf("%s: %s", baseline, change)
	}
}

func describeCommand(name string, cmd *cobra.Command) []string {
	lines := []string{name + ": command"}
	// Four arguments are more than any command names, and so stand for any number.
	for n := range 5 {
		if cmd.Runnable() && cmd.ValidateArgs(slices.Repeat([]string{"word"}, n)) == nil {
			lines = append(lines, fmt.Sprintf("%s: argument count %d", name, n))
		}
	}
	describeFlag := func(f *pflag.Flag) {
		lines = append(lines, fmt.Sprintf("%s --%s: %s, default %q", name, f.Name, f.Value.Type(), f.DefValue))
		if f.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s --%s: shorthand -%s", name, f.Name, f.Shorthand))
		}
		if f.Annotations[cobra.BashCompOneRequiredFlag] != nil {
			lines = append(lines, fmt.Sprintf("%s ! needs --%s", name, f.Name))
		}
		for _, group := range f.Annotations["cobra_annotation_one_required"] {
			lines = append(lines, fmt.Sprintf("%s ! needs one of %s", name, group))
		}
	}
	cmd.LocalFlags().VisitAll(describeFlag)
	cmd.InheritedFlags().VisitAll(describeFlag)
	for _, sub := range cmd.Commands() {
		for _, word := range append([]string{sub.Name()}, sub.Aliases...) {
			lines = append(lines, describeCommand(name+" "+word, sub)...)
		}
	}
	return lines
}

// breaks lists the released facts that are gone, and what a released command newly needs.
func breaks(released, now []string) (found []string) {
	for _, line := range released {
		if !strings.Contains(line, " ! ") && !slices.Contains(now, line) {
			found = append(found, "no longer holds: "+line)
		}
	}
	for _, line := range now {
		if name, _, limit := strings.Cut(line, " ! "); limit && slices.Contains(released, name+": command") && !slices.Contains(released, line) {
			found = append(found, "new limit: "+line)
		}
	}
	return found
}

func TestCommandChanges(t *testing.T) {
	addRequired := func(cmd *cobra.Command, name string) {
		cmd.Flags().String(name, "", "")
		assert.NoError(t, cmd.MarkFlagRequired(name))
	}
	released := describeCommand("atlas", new(app).root())
	for _, c := range []struct {
		name   string
		change func(run *cobra.Command)
		breaks string
	}{
		{"new flag", func(run *cobra.Command) { run.Flags().Bool("sample-flag", false, "") }, ""},
		{"new shorthand", func(run *cobra.Command) { run.Flag("batch").Shorthand = "B" }, ""},
		{"renamed, with an alias", func(run *cobra.Command) { run.Use, run.Aliases = "start", []string{"run"} }, ""},
		{"new command with a required flag", func(run *cobra.Command) {
			added := &cobra.Command{Use: "sample-command"}
			addRequired(added, "sample-flag")
			run.Parent().AddCommand(added)
		}, ""},
		{"renamed", func(run *cobra.Command) { run.Use = "start" }, "atlas run: command"},
		{"other default", func(run *cobra.Command) { run.Flag("batch").DefValue = "true" }, "atlas run --batch: bool"},
		{"new required flag", func(run *cobra.Command) { addRequired(run, "sample-flag") }, "atlas run ! needs --sample-flag"},
		{"new required argument", func(run *cobra.Command) { run.Args = cobra.MinimumNArgs(1) }, "atlas run: argument count 0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			root := new(app).root()
			run, _, err := root.Find([]string{"run"})
			require.NoError(t, err)
			c.change(run)
			if found := breaks(released, describeCommand("atlas", root)); c.breaks == "" {
				assert.Empty(t, found)
			} else {
				assert.Contains(t, strings.Join(found, "\n"), c.breaks)
			}
		})
	}
}
