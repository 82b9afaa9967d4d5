package jsonrows

import (
	"context"
	"slices"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/source/debezium"
	"github.com/atlas/atlas/internal/source/files"
	"github.com/atlas/atlas/internal/source/stage"
)

// Debezium implements files.MessageFormat.
func (j JSON) Debezium(order []string) files.Format { return messageFormat{json: j, order: order} }

// messageFormat is JSON whose records are Debezium's messages.
type messageFormat struct {
	json  JSON
	order []string
}

func (m messageFormat) Extensions() []string { return m.json.Extensions() }

func (m messageFormat) Open(ctx context.Context, file *files.File, _ stage.Known) (stage.Rows, error) {
	r, err := open(ctx, file, m.json.Options, nil, func(w *walker) error { return w.descend(m.json.path(), m.json.Records) })
	if err != nil {
		return nil, err
	}
	return &messages{rows: r, reader: debezium.Reader{Order: m.order}}, nil
}

type messages struct {
	*rows
	reader debezium.Reader
	// mixed marks the columns whose types differ from message to message, and so are inferred.
	mixed []int
}

func (m *messages) Next(row *stage.Row) error {
	for {
		rec, ok := m.next()
		if !ok {
			return m.err
		}
		change, err := m.reader.Read(rec.Value)
		if err != nil {
			return files.Blame(err, m.name, rec.line)
		} else if change == nil {
			continue
		}
		if err := m.fill(row, &change.Parts, rec.line); err != nil {
			return err
		}
		m.header.Style.Connect = m.reader.Schemaless
		for i, key := range change.Keys {
			m.describe(m.places[key], change.Types[i])
		}
		return nil
	}
}

func (m *messages) describe(place int, t debezium.Type) {
	column := &m.header.Columns[place]
	switch {
	case t.Exact && !slices.Contains(m.header.Exact, column.Name):
		m.header.Exact = append(m.header.Exact, column.Name)
	case t.Type.Kind == "" || slices.Contains(m.mixed, place):
	case column.Type.Kind == "" || column.Type.Widens(t.Type, schema.SameFamily):
		column.Type = t.Type
	case !t.Type.Widens(column.Type, schema.SameFamily):
		if column.Type.Kind == schema.Decimal && t.Type.Kind == schema.Decimal {
			m.header.Exact = append(m.header.Exact, column.Name)
		}
		column.Type, m.mixed = schema.Type{}, append(m.mixed, place)
	}
}
