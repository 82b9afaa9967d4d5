package cli

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/erase"
)

func (a *app) eraseCommand() *cobra.Command {
	var request erase.Request
	cmd := &cobra.Command{
		Use:   "erase TABLE",
		Short: "Erase some keys from an Ingest's table and from all that derives from it, for good",
		Long: `Erase the keys that --where selects, among present and past rows, and keep them out of later deliveries.
The derived tables and replicas are brought up to date, and all these tables lose their earlier versions.
The predicate is stored nowhere. Without --where or --key, an unfinished erasure is completed.`,
		Args: cobra.ExactArgs(1),
		RunE: a.withRunner(func(ctx context.Context, r *run.Runner, args []string) error {
			request.Table, request.Options = args[0], a.options
			r.Notify = func(message string) { fmt.Fprintln(a.stderr, message) }
			receipt, err := erase.Erase(ctx, r, request)
			if err != nil {
				return err
			}
			if a.json {
				return printJSON(a.stdout, receipt)
			}
			a.printReceipt(receipt)
			return nil
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&request.Where, "where", "", "the `predicate` that selects the keys, such as \"email = 'a@example.com'\"")
	flags.StringArrayVar(&request.Key, "key", nil, "one key, even if no row has it any more, as `COLUMN=VALUE` for each of its columns (repeatable)")
	cmd.MarkFlagsMutuallyExclusive("where", "key")
	flags.BoolVar(&request.DryRun, "dry-run", false, "say what would go, and change nothing")
	flags.StringArrayVar(&request.DropPast, "drop-past", nil, "remove the past rows of this `table` that cannot be attributed to a key (repeatable)")
	flags.StringArrayVar(&request.KeepPast, "keep-past", nil, "keep the past rows of this `table`, unless they carry an erased key (repeatable)")
	flags.StringArrayVar(&a.options.AllowShrink, "allow-shrink", nil, "let this `table` lose most or all of its rows to changes that were pending (repeatable)")
	flags.StringVar(&a.options.Wait, "wait", "", "if a pipeline is running, wait this `long` for it to end, such as 10m")
	a.engineFlag(cmd)
	return cmd
}

func (a *app) printReceipt(r erase.Receipt) {
	say := func(format string, args ...any) { fmt.Fprintf(a.stdout, format+"\n", args...) }
	what := english.Plural(int(r.Keys), "key", "")
	if r.PastKeys > 0 {
		what += fmt.Sprintf(" (%d selected only by past or quarantined rows)", r.PastKeys)
	}
	if r.Records > 0 {
		what += " and " + english.Plural(int(r.Records), "quarantined row", "") + " without one"
	}
	switch {
	case len(r.Tables) == 0:
		say("the predicate selects no present or past row of %s, so nothing was erased", r.Table)
		say("logs, reports and other tables can outlast a key's last row: to erase a key from those, give it with --key")
		return
	case r.Resumed && r.DryRun:
		say("would complete an unfinished erasure from %s, of which the predicate selects %s", r.Table, what)
	case r.Resumed:
		say("completed an unfinished erasure from %s", r.Table)
	case r.DryRun:
		say("would erase %s from %s", what, r.Table)
	default:
		say("erased %s from %s", what, r.Table)
	}
	for _, t := range r.Tables {
		rows, files := english.Plural(int(t.Rows), "row", ""), english.Plural(t.FilesRewritten, "file", "")
		var own string
		switch {
		case r.DryRun && t.Rows == 0:
		case r.DryRun:
			own = fmt.Sprintf("up to %s would go from %s, and ", rows, files)
		case t.Rows > 0:
			own = fmt.Sprintf("%s removed from %s, ", rows, files)
		case t.FilesRewritten > 0:
			own = files + " rewritten, "
		}
		if r.DryRun {
			say("  %s: %sit would be brought up to date and lose its earlier versions", t.Name, own)
		} else {
			say("  %s: %s%s deleted, and it now begins at version %d", t.Name, own, english.Plural(t.FilesDeleted, "old file", ""), t.FirstVersion)
		}
	}
	for _, replica := range r.Replicas {
		if r.DryRun {
			say("  %s: it would be brought up to date", replica.Name)
		} else {
			say("  %s: up to date in %s", replica.Name, replica.Target)
		}
	}
	if !r.DryRun {
		say("  %s deleted, the messages of %s removed, and the local cache cleared", english.Plural(r.Reports, "report file", ""), english.Plural(r.Runs, "run record", ""))
	}
	for _, problem := range r.Overruled {
		say("warning: let through, though a run would refuse it: %s", problem)
	}
	say("readers of these tables' change feeds lose all earlier changes, the erasure's own too, and must read the tables whole again")
	say("beyond reach:")
	for _, place := range r.Beyond {
		say("  %s", place)
	}
}
