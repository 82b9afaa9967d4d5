package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/source"
)

// Changes describes files that carry only changed rows. Package blocks documents it.
type Changes struct {
	OrderBy      string
	DeleteColumn string
	DeleteValues []string
	ThenBy       []string
	UpsertValues []string
	Unchanged    string
	Envelope     string
}

const debeziumEnvelope = "debezium"

func (c *Changes) orderColumns() []string { return append([]string{c.OrderBy}, c.ThenBy...) }

func (c *Changes) definition() string {
	definition := fmt.Sprintf("changes %q %q %q", c.OrderBy, c.DeleteColumn, c.DeleteValues)
	if len(c.ThenBy) > 0 || c.Unchanged+c.Envelope != "" {
		definition += fmt.Sprintf(" %q %q %q", c.ThenBy, c.Unchanged, c.Envelope)
	}
	return definition
}

// controls returns the columns that steer a change and are not stored, with their default types.
func (c *Changes) controls() (controls []source.Column) {
	if c == nil {
		return nil
	}
	add := func(name string, kind schema.Kind, advice string) {
		controls = append(controls, source.Column{Field: schema.Field{Name: name, Type: schema.Of(kind)}, Declared: true, Advice: advice})
	}
	for _, name := range c.orderColumns() {
		if name == source.PositionColumn {
			add(name, schema.String, "")
		} else {
			add(name, schema.Long, "declare the type of this ordering column in Columns, such as DECIMAL(38,0), VARCHAR or TIMESTAMPTZ")
		}
	}
	if len(c.DeleteValues) > 0 {
		add(c.DeleteColumn, schema.String, "")
	} else if c.DeleteColumn != "" {
		add(c.DeleteColumn, schema.Timestamp, "without DeleteValues, the DeleteColumn holds the date or time of a deletion, or nothing")
	}
	return controls
}

// unwrapped returns the block that reads the rows inside its Envelope, if it has one.
func (c Config) unwrapped() (Config, error) {
	if c.Changes == nil || c.Changes.Envelope == "" {
		return c, nil
	}
	changes := *c.Changes
	var order []string
	if changes.OrderBy != "" {
		order = changes.orderColumns()
	}
	var from source.Source
	messages, ok := c.Source.(source.Enveloped)
	if ok {
		from, ok = messages.Debezium(order)
	}
	switch {
	case changes.Envelope != debeziumEnvelope:
		return c, fmt.Errorf("the Envelope of its Changes is %q, and the only one known is %q", changes.Envelope, debeziumEnvelope)
	case !ok:
		return c, errors.New("its Changes have an Envelope, which only source.JSON can read")
	case changes.DeleteColumn != "" || len(changes.DeleteValues)+len(changes.UpsertValues) > 0:
		return c, errors.New("the Envelope of its Changes says what is deleted: leave out DeleteColumn and its values")
	case order == nil && len(changes.ThenBy) > 0:
		return c, errors.New("its Changes have a ThenBy without an OrderBy")
	}
	changes.OrderBy, changes.DeleteColumn, changes.DeleteValues = cmp.Or(changes.OrderBy, source.PositionColumn), source.OperationColumn, []string{source.DeleteOperation}
	c.Source, c.Changes = from, &changes
	return c, nil
}

func (c Config) checkChanges(declared schema.Schema) error {
	changes := c.Changes
	if changes == nil {
		return nil
	}
	_, repeated := schema.Repeated(append(changes.orderColumns(), changes.DeleteColumn))
	deletion, isDeclared := declared.Find(changes.DeleteColumn)
	switch {
	case c.Newest:
		return errors.New("it cannot have both Newest and Changes")
	case len(c.Into.Key) == 0:
		return fmt.Errorf("applying Changes needs a Key on %s", c.Into.Name)
	case slices.Contains(changes.orderColumns(), "") || repeated:
		return errors.New("its Changes need an OrderBy column of their own, and each of ThenBy must be another")
	case changes.DeleteColumn == "" && len(changes.DeleteValues) > 0 || len(changes.DeleteValues) == 0 && len(changes.UpsertValues) > 0:
		return errors.New("its Changes need a DeleteColumn for their DeleteValues, and both for UpsertValues")
	case len(changes.DeleteValues) == 0 && isDeclared && !timed(deletion.Type):
		return fmt.Errorf("the DeleteColumn %q is %s, so its Changes need DeleteValues", deletion.Name, deletion.Type)
	case slices.ContainsFunc(changes.UpsertValues, func(v string) bool { return slices.Contains(changes.DeleteValues, v) }):
		return errors.New("its Changes have a value in both DeleteValues and UpsertValues")
	}
	for _, f := range declared.Only(changes.orderColumns()...) {
		if f.Type.Nested() {
			return fmt.Errorf("the ordering column %q is %s, which does not sort", f.Name, f.Type)
		}
	}
	return nil
}

func timed(t schema.Type) bool {
	return t.Kind == schema.Date || t.Kind == schema.Timestamp || t.Kind == schema.TimestampNTZ
}
