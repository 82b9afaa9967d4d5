package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/protocol/summary"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/sql/incremental"
)

func (a *app) planCommand() *cobra.Command {
	var graphOnly, mermaid bool
	cmd := &cobra.Command{
		Use:   "plan [PIPELINE...]",
		Short: "Check the SQL, and show the graph, pending versions and each block's strategy",
		Long:  "Check the pipelines against the tables' columns and say what a run would do. Nothing is written.",
		RunE: a.withRunner(func(ctx context.Context, r *run.Runner, names []string) error {
			plan, err := operate.Plan(ctx, r, names, a.options, graphOnly)
			switch {
			case err != nil:
			case a.json:
				err = printJSON(a.stdout, plan)
			case mermaid:
				printMermaid(a.stdout, plan)
			default:
				printPlan(a.stdout, plan)
			}
			return cmp.Or(err, plan.Err())
		}),
	}
	a.sourceFlag(cmd)
	a.engineFlag(cmd)
	cmd.Flags().BoolVar(&graphOnly, "graph", false, "show only the graph, without reading the lake")
	cmd.Flags().BoolVar(&mermaid, "mermaid", false, "print a Mermaid flowchart")
	return cmd
}

func printPlan(w io.Writer, plan operate.Plans) {
	for i, p := range plan.Pipelines {
		if i > 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintf(w, "pipeline %s\n", p.Name)
		for _, b := range p.Blocks {
			fmt.Fprintf(w, "\n%s %s", b.Kind, summary.Line(b.ID))
			if len(b.Reads) > 0 {
				fmt.Fprintf(w, " <- %s", strings.Join(b.Reads, ", "))
			}
			fmt.Fprintln(w)
			for _, line := range planLines(b) {
				fmt.Fprintf(w, "    %s\n", summary.Line(line))
			}
			if b.Operators != nil {
				printOperator(w, *b.Operators, "    └─ ", "       ")
			}
		}
	}
}

// printOperator draws a tree. first begins the operator's own line, and rest those of its inputs.
func printOperator(w io.Writer, o incremental.Operator, first, rest string) {
	line := o.Name
	switch {
	case o.Repeated:
		line += " (as above)"
	case o.State != "":
		line += fmt.Sprintf(" [%s; state: %s]", o.Strategy, o.State)
	case o.Strategy != "":
		line += fmt.Sprintf(" [%s]", o.Strategy)
	}
	fmt.Fprintln(w, first+summary.Line(strings.TrimSuffix(line+": "+o.Reason, ": ")))
	for i, in := range o.Inputs {
		if i < len(o.Inputs)-1 {
			printOperator(w, in, rest+"├─ ", rest+"│  ")
		} else {
			printOperator(w, in, rest+"└─ ", rest+"   ")
		}
	}
}

func planLines(b operate.BlockPlan) []string {
	var lines []string
	if b.Engine != "" {
		lines = append(lines, "engine: "+b.Engine)
	}
	if b.Reason != "" {
		lines = append(lines, strings.TrimPrefix(b.Strategy+": "+b.Reason, ": "))
	}
	for _, input := range slices.Sorted(maps.Keys(b.ByInput)) {
		lines = append(lines, fmt.Sprintf("%s if only %s changes", b.ByInput[input], input))
	}
	if b.Reconciles != "" {
		lines = append(lines, "the next run reconciles: "+b.Reconciles)
	}
	if b.NewDelivery {
		lines = append(lines, "pending: a new delivery")
	}
	for _, p := range b.Pending {
		versions := fmt.Sprintf("versions %d to %d", p.From, p.To)
		if p.From == p.To {
			versions = fmt.Sprintf("version %d", p.To)
		}
		lines = append(lines, fmt.Sprintf("pending: %s of %s", versions, p.Table))
	}
	for _, warning := range b.Warnings {
		lines = append(lines, "warning: "+warning)
	}
	for _, suggestion := range b.Suggestions {
		lines = append(lines, "suggestion: "+suggestion)
	}
	if b.Error != nil {
		lines = append(lines, "error: "+b.Error.Message)
	}
	return lines
}

// printMermaid draws tables and targets as nodes, and each block as labelled arrows into its outputs.
func printMermaid(w io.Writer, plan operate.Plans) {
	fmt.Fprintln(w, "flowchart LR")
	ids := map[string]string{}
	node := func(name, open, closing string) string {
		if ids[name] == "" {
			ids[name] = fmt.Sprintf("n%d", len(ids))
			fmt.Fprintf(w, "    %s%s\"%s\"%s\n", ids[name], open, mermaidText(name), closing)
		}
		return ids[name]
	}
	for _, p := range plan.Pipelines {
		for _, b := range p.Blocks {
			var from, to []string
			for _, table := range b.Reads {
				from = append(from, node(table, "[", "]"))
			}
			if len(from) == 0 {
				from = []string{node(p.Name+" source", "([", "])")}
			}
			for _, table := range b.Writes {
				to = append(to, node(table, "[", "]"))
			}
			if len(to) == 0 {
				to = []string{node(b.ID, "[(", ")]")}
			}
			label := strings.TrimSuffix(b.Kind+": "+b.Strategy, ": ")
			fmt.Fprintf(w, "    %s -->|\"%s\"| %s\n", strings.Join(from, " & "), label, strings.Join(to, " & "))
		}
	}
}

// mermaidText spells as an entity whatever Mermaid could take for markup.
func mermaidText(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r < ' ' || strings.ContainsRune("\"#&<>`%*|\\", r) {
			fmt.Fprintf(&out, "#%d;", r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
