package step

import (
	"context"
	"slices"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/pipeline"
)

// A table outside the lake stays where it is when the lake is copied, so its position names the lake that writes it.

// OtherOwners returns the other lakes that write the rows which a pipeline declares in a table outside the lake.
// inRun says that the pipeline runs with records, so that a position which none of them explains is not its own.
func OtherOwners(ctx context.Context, l *lake.Lake, name string, decl pipeline.Table, snap *delta.Snapshot, inRun bool) ([]position.Owner, error) {
	if snap == nil || !l.IsExternal(decl.Name) {
		return nil, nil
	}
	owners := position.Owners(snap.Txns)
	writers, last := position.Writers(snap.Txns)
	for _, writer := range writers {
		superseded := writer != name && snap.Txns[position.CommitTxn(writer)] < last
		if superseded || position.NamesLake(snap.Txns, writer) {
			continue
		}
		// Format 1 began without the name, and then the lake's records tell.
		recorded, err := l.Folder(writer).LakeThatWrote(ctx, snap.Metadata.ID)
		if err != nil {
			return nil, err
		}
		if recorded != "" || inRun || writer != name {
			owners = append(owners, position.Owner{Pipeline: writer, Lake: recorded})
		}
	}
	return slices.DeleteFunc(owners, func(o position.Owner) bool {
		return l.Is(o.Lake) || o.Pipeline != name && decl.Slice.Column != "" && position.NamesSlice(snap.Txns, o.Pipeline)
	}), nil
}

// NotOwned is the error of changing a table that another lake writes.
func NotOwned(table string, owner position.Owner, l *lake.Lake) error {
	other := "the lake " + owner.Lake
	if owner.Lake == "" {
		other = "another lake"
	}
	return fault.Usage.Errorf("table %s is written from %s, not from %s: give it another URI, or make it this lake's with run --takeover", table, other, l.URI())
}

// checkOwner refuses a table that another lake writes, unless the run takes it over. A step on a copy writes nothing there.
func (o *Output) checkOwner(ctx context.Context) error {
	e := o.env
	if e.OnCopy() || !e.Lake.IsExternal(o.decl.Name) {
		return nil
	}
	o.Next.Lake = e.Lake.URI()
	if o.Stored != nil && e.Lake.Is(o.Stored.Lake) {
		o.Next.Lake = o.Stored.Lake
	}
	others, err := OtherOwners(ctx, e.Lake, e.Folder.Pipeline, o.decl, o.Base, e.Marks != nil)
	for _, owner := range others {
		if !e.Options.Takeover {
			return NotOwned(o.decl.Name, owner, e.Lake)
		}
		o.seized, o.takenOver = append(o.seized, owner.Txn()), true
	}
	return err
}
