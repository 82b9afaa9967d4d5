package interop_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

// The descriptions reach the branch's table only through the checkpoint that it starts from.
func peerReadsABranch(t *testing.T, p *peer, vectors bool) {
	rows := func(n int) string { return fmt.Sprintf("SELECT range AS id, range = %d AS chosen FROM range(100)", n) }
	into := pipeline.Table{Name: "t", Key: []string{"id"}, DeletionVectors: vectors, Description: "Things.", ColumnDescriptions: map[string]string{"id": "A thing."}}
	j, base := newJudge(t), harness.New(t)
	for n := range 2 {
		base.Use(blocks.Transform{SQL: rows(n), Into: into})
		base.Run()
	}
	branch := base.Twin()
	branch.Use(blocks.Transform{SQL: rows(2), Into: into})
	branch.Must(schedule.Options{Base: base.URI})
	path := filepath.Join(branch.URI, "tables", "t")
	j.same(rows(2), p.read(t, request{Op: "query", Table: path, SQL: "SELECT * FROM t"}), "the rows")
	j.same("SELECT 'Things.' AS of_table, 'A thing.' AS of_id", p.read(t, request{Op: "descriptions", Table: path}), "the descriptions")
}
