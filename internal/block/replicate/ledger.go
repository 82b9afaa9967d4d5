package replicate

import (
	"context"

	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/sink"
)

// ledger keeps a target's position in the lake, where any pipeline that loads the target finds it.
type ledger struct {
	folder       lake.Folder
	target, name string
}

type ledgerFile struct {
	Format   int            `json:"format"`
	Target   string         `json:"target"`
	Position *sink.Position `json:"position"`
}

func newLedger(l *lake.Lake, target sink.Spec, table string) ledger {
	if !target.ManyTables {
		table = ""
	}
	return ledger{folder: l.Replicas(), target: target.Name, name: lake.PositionName(position.Hash(target.Name, table))}
}

func (l ledger) Load(ctx context.Context) (*sink.Position, error) {
	file, _, err := lake.Load[ledgerFile](ctx, l.folder, l.name)
	return file.Position, err
}

func (l ledger) Swap(ctx context.Context, prev *sink.Position, next sink.Position) error {
	file, generation, err := lake.Load[ledgerFile](ctx, l.folder, l.name)
	if err != nil {
		return err
	}
	if err := (sink.Load{From: prev}).CheckFrom(file.Position); err != nil {
		return err
	}
	_, err = lake.Save(ctx, l.folder, l.name, ledgerFile{Format: lake.Format, Target: l.target, Position: &next}, generation)
	return err
}
