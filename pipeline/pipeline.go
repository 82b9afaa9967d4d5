// Package pipeline declares pipelines and the tables that they read and write.
package pipeline

import (
	"io/fs"

	"github.com/atlas/atlas/internal/protocol/definition"
)

// Pipeline is a set of blocks. Their order follows from the tables that they read and write.
type Pipeline struct {
	// Name is made of lower-case letters, digits, "_" and "-". Bookmarks and positions are kept under it.
	Name   string
	Blocks []Block
	// Tables gives a Name to inputs that live outside the lake, at a URI. Inputs in the lake need no entry.
	Tables []Table
	// BatchDownstream makes the pipelines that read this one's outputs run in batch after it has.
	BatchDownstream bool
	// Sample holds source files for trying the pipeline out. It is used without --source, on a local lake only.
	Sample fs.FS
	// Alerts names the webhooks and the monitor that hear of the pipeline.
	Alerts Alerts
}

// Block is one step of a pipeline. The blocks are in package blocks.
type Block interface {
	// Definition returns a value that only Atlas can use.
	Definition() definition.Block
}

// Table is a Delta table.
type Table struct {
	// Name is "layer.name" or "name", of lower-case letters, digits and "_".
	Name string
	// Formerly lists names that the table had before. It keeps its rows and its past, and its readers keep their positions.
	// The files stay where they are.
	Formerly []string
	// Key lists the columns that identify a row, with NULL equal to NULL. Without one the table is a multiset of rows.
	Key []string
	// PartitionBy lists the partition columns. An empty text in one is stored as NULL.
	PartitionBy []string
	// ClusterBy lists the columns by which the files are sorted, so that a block that joins or groups on them reads less.
	ClusterBy []string
	// DeletionVectors marks removed rows instead of rewriting their files. Readers must support the feature.
	DeletionVectors bool
	// Slice limits the block to a part of the table, so that other pipelines can write the rest.
	Slice Slice
	// URI places the table outside the lake, in a folder or at gs://bucket/prefix.
	URI string
	// Description and ColumnDescriptions, which goes by the columns' names, are stored in the Delta table, where other tools
	// show them. Changing one computes nothing again. Without one, the table keeps what it has.
	Description        string
	ColumnDescriptions map[string]string
}

// Slice is the rows whose Column has one of the Values. The zero Slice is the whole table.
type Slice struct {
	// Column is in both the table's PartitionBy and its Key.
	Column string
	Values []string
}

// Ref is a table at one version. Steps hand each other references, never rows.
type Ref struct {
	Name    string `json:"name"`
	URI     string `json:"uri"`
	ID      string `json:"id"`
	Version int64  `json:"version"`
}
