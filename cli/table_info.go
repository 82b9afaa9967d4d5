package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/block/provenance"
	"github.com/atlas/atlas/internal/protocol/summary"
	"github.com/atlas/atlas/internal/table"
)

// tableInfo is what `atlas table show --json` prints.
type tableInfo struct {
	URI            string            `json:"uri"`
	ID             string            `json:"id"`
	Description    string            `json:"description,omitempty"`
	Version        int64             `json:"version"`
	Rows           int64             `json:"rows"`
	Files          int               `json:"files"`
	Bytes          int64             `json:"bytes"`
	Key            []string          `json:"key,omitempty"`
	PartitionBy    []string          `json:"partition_by,omitempty"`
	ReaderVersion  int               `json:"reader_version"`
	WriterVersion  int               `json:"writer_version"`
	ReaderFeatures []string          `json:"reader_features,omitempty"`
	WriterFeatures []string          `json:"writer_features,omitempty"`
	Properties     map[string]string `json:"properties"`
	Columns        []columnInfo      `json:"columns"`
}

type columnInfo struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	Nullable    bool   `json:"nullable"`
	Description string `json:"description,omitempty"`
}

func (a *app) showCommand() *cobra.Command {
	var version int64
	var cmd *cobra.Command
	cmd = a.tableSubcommand("show", "Show a table's size, columns and properties", func(ctx context.Context, t opened) error {
		snap, err := t.at(ctx, cmd, "version", version)
		if err != nil {
			return err
		}
		info := tableInfo{
			URI: t.Log.Store().URI(), ID: snap.Metadata.ID, Description: snap.Metadata.Description, Version: snap.Version, Files: len(snap.Files),
			Key: table.Key(snap), PartitionBy: snap.Metadata.PartitionColumns, Properties: snap.Metadata.Configuration,
			ReaderVersion: snap.Protocol.MinReaderVersion, WriterVersion: snap.Protocol.MinWriterVersion,
			ReaderFeatures: snap.Protocol.ReaderFeatures, WriterFeatures: snap.Protocol.WriterFeatures,
		}
		if info.Rows, err = t.Count(ctx, snap); err != nil {
			return err
		}
		for _, f := range snap.Files {
			info.Bytes += f.Size
		}
		for _, f := range snap.Schema {
			info.Columns = append(info.Columns, columnInfo{Name: f.Name, Type: f.TypeName(), Nullable: !f.Required, Description: table.Comment(f)})
		}
		if a.json {
			return printJSON(a.stdout, info)
		}
		a.printTableInfo(info)
		return nil
	})
	cmd.Flags().Int64Var(&version, "version", 0, "the version to show (default the latest)")
	return cmd
}

func (a *app) printTableInfo(info tableInfo) {
	list := func(items []string) string { return cmp.Or(strings.Join(items, ", "), "none") }
	facts := [][]string{
		{"location", info.URI}, {"id", info.ID}, {"version", fmt.Sprint(info.Version)}, {"rows", fmt.Sprint(info.Rows)},
		{"files", fmt.Sprintf("%d (%s)", info.Files, humanize.Bytes(uint64(info.Bytes)))},
		{"key", list(info.Key)}, {"partitions", list(info.PartitionBy)},
		{"protocol", fmt.Sprintf("reader %d, writer %d", info.ReaderVersion, info.WriterVersion)}, {"features", list(info.WriterFeatures)},
	}
	if info.Description != "" {
		facts = slices.Insert(facts, 0, []string{"description", info.Description})
	}
	for _, key := range slices.Sorted(maps.Keys(info.Properties)) {
		facts = append(facts, []string{"property", key + " = " + info.Properties[key]})
	}
	summary.Table(a.stdout, facts, 2)
	fmt.Fprintln(a.stdout)
	columns := [][]string{{"COLUMN", "TYPE"}}
	for _, c := range info.Columns {
		if !c.Nullable {
			c.Type += " not null"
		}
		columns = append(columns, []string{c.Name, c.Type, c.Description})
		if c.Description != "" {
			columns[0] = []string{"COLUMN", "TYPE", "DESCRIPTION"}
		}
	}
	summary.Table(a.stdout, columns, 3)
}

// commitInfo is an entry of `atlas table history --json`.
type commitInfo struct {
	Version    int64                  `json:"version"`
	Time       time.Time              `json:"time"`
	Operation  string                 `json:"operation"`
	Engine     string                 `json:"engine,omitempty"`
	Parameters map[string]string      `json:"parameters,omitempty"`
	Metrics    map[string]string      `json:"metrics,omitempty"`
	Provenance *provenance.Provenance `json:"provenance,omitempty"`
}

func (a *app) historyCommand() *cobra.Command {
	var limit uint
	cmd := a.tableSubcommand("history", "List a table's commits, newest first", func(ctx context.Context, t opened) error {
		commits, err := t.Log.History(ctx, int(limit))
		if err != nil {
			return fmt.Errorf("table %s: %w", t.Name, err)
		}
		history := []commitInfo{}
		rows := [][]string{{"VERSION", "TIME", "OPERATION", "INSERTED", "UPDATED", "DELETED", "RUN"}}
		finder := provenance.NewFinder(t.runner.Lake, t.latest.Metadata.ID)
		for _, c := range commits {
			made, err := finder.Find(ctx, c)
			if err != nil {
				fmt.Fprintf(a.stderr, "warning: the run of version %d is not known: %v\n", c.Version, err)
			}
			history = append(history, commitInfo{c.Version, c.Timestamp.UTC(), c.Operation, c.Info.Engine, c.Info.Parameters, c.Info.Metrics, made})
			row := []string{fmt.Sprint(c.Version), c.Timestamp.UTC().Format(time.RFC3339), c.Operation}
			for _, metric := range []string{"numTargetRowsInserted", "numTargetRowsUpdated", "numTargetRowsDeleted"} {
				row = append(row, cmp.Or(c.Info.Metrics[metric], "-"))
			}
			run := "-"
			if made != nil {
				run = cmp.Or(made.Run, run)
			}
			rows = append(rows, append(row, run))
		}
		if a.json {
			return printJSON(a.stdout, history)
		}
		summary.Table(a.stdout, rows, 3)
		return nil
	})
	cmd.Flags().UintVar(&limit, "limit", 20, "how many commits to list, or 0 for all")
	return cmd
}
