package blocks

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/ingest"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/protocol/definition"
	delivery "github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/pipeline"
)

// Ingest loads a provider's delivery into a table. Unless Newest or Changes is set, all the source's
// files together are the dataset, and the table is changed by the difference.
type Ingest struct {
	From source.Source
	Into pipeline.Table
	// Columns declares columns. The others are inferred from the first delivery that has them, and keep that type.
	Columns []source.Column
	// NewColumns says what becomes of a column that is neither declared nor in the table.
	NewColumns ColumnPolicy
	// Quarantine sends rows that do not fit the columns to the table "<Into>_quarantine", where the run would fail.
	Quarantine bool
	// Newest makes the last file, in order of names, the whole dataset.
	Newest bool
	// NewestByTime is Newest in the order of the files' times, and of names among equal times.
	NewestByTime bool
	// Changes is set if the files carry only changes. Into needs a Key then.
	Changes *Changes
	// MaxLoss is the share of its rows that the table may lose in one run. Zero means one half.
	MaxLoss float64
}

// Changes describes files that carry only changed rows. Each is applied once, and a row that is in none stays as it is.
// The columns named here are not stored.
type Changes struct {
	// OrderBy names the column whose highest value wins for a key. It is a BIGINT, unless it is declared as another type that sorts.
	OrderBy string
	// A row whose DeleteColumn holds one of the DeleteValues deletes its key. Without DeleteValues, any date or time there does.
	DeleteColumn string
	DeleteValues []string
	// ThenBy names the columns that decide among equal values of OrderBy.
	ThenBy []string
	// UpsertValues lists all the other values that DeleteColumn may hold, with "" for NULL. Without it, only
	// another spelling of one of the DeleteValues is refused.
	UpsertValues []string
	// Unchanged is the placeholder for a value that stays as it is, or "none". The default is Debezium's.
	Unchanged string
	// Envelope is "debezium" for JSON files of its messages, which say what is deleted and in which order.
	// OrderBy and ThenBy are then optional, and are paths such as "source.ts_ms".
	Envelope string
}

// ColumnPolicy says what becomes of a new column.
type ColumnPolicy int

// The policies.
const (
	// AddColumns adds it to the table, from where it flows down the pipeline.
	AddColumns ColumnPolicy = iota
	// IgnoreColumns leaves it out.
	IgnoreColumns
	// RefuseColumns fails the run.
	RefuseColumns
)

// Definition implements pipeline.Block.
func (b Ingest) Definition() definition.Block { return compiler{"ingest", b.compile} }

func (b Ingest) compile(context.Context, engine.Parser) (step.Task, error) {
	if b.From == nil {
		return nil, errors.New("it has no From")
	}
	policies := []delivery.NewColumns{AddColumns: delivery.AddNew, IgnoreColumns: delivery.IgnoreNew, RefuseColumns: delivery.RefuseNew}
	if b.NewColumns < 0 || int(b.NewColumns) >= len(policies) {
		return nil, fmt.Errorf("NewColumns is %d, which is no policy", b.NewColumns)
	}
	c := ingest.Config{
		Source: b.From.Delivery(), Into: b.Into, New: policies[b.NewColumns], MaxLoss: b.MaxLoss,
		Newest: b.Newest || b.NewestByTime, ByTime: b.NewestByTime, Changes: (*ingest.Changes)(b.Changes),
	}
	if b.Quarantine {
		c.Quarantine = &pipeline.Table{Name: b.Into.Name + quarantineSuffix, Formerly: formerQuarantines(b.Into), URI: siblingURI(b.Into)}
	}
	for _, column := range b.Columns {
		field, err := schema.ParseField(column.Name, column.Type)
		if err != nil {
			return nil, err
		}
		c.Columns = append(c.Columns, delivery.Column{
			Field: field, Formerly: slices.Clone(column.Formerly), Layout: column.Layout, Optional: column.Optional, Declared: true,
		})
	}
	return ingest.New(c)
}
