package replicate

import (
	"context"
	"fmt"

	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/position"
	"github.com/atlas/atlas/internal/replica"
)

// ledger keeps a target's position in the pipeline's folder.
type ledger struct {
	folder       lake.Folder
	target, name string
}

type ledgerFile struct {
	Format   int               `json:"format"`
	Target   string            `json:"target"`
	Position *replica.Position `json:"position"`
}

func newLedger(folder lake.Folder, target string) ledger {
	return ledger{folder: folder, target: target, name: fmt.Sprintf("positions/%016x.json", position.Hash(target))}
}

func (l ledger) Load(ctx context.Context) (*replica.Position, error) {
	file, _, err := lake.Load[ledgerFile](ctx, l.folder, l.name)
	return file.Position, err
}

func (l ledger) Swap(ctx context.Context, prev *replica.Position, next replica.Position) error {
	file, generation, err := lake.Load[ledgerFile](ctx, l.folder, l.name)
	if err != nil {
		return err
	}
	if err := (replica.Load{From: prev}).CheckFrom(file.Position); err != nil {
		return err
	}
	_, err = lake.Save(ctx, l.folder, l.name, ledgerFile{Format: lake.Format, Target: l.target, Position: &next}, generation)
	return err
}
