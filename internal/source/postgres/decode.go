package postgres

import (
	"bytes"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/atlas/atlas/internal/source"
)

// decoder turns pgoutput's messages into saved changes.
type decoder struct {
	state
	naming
	to *spool
	// keyAt has the positions of the key's columns, or without a key, of all.
	keyAt []int
	// unchanged becomes source.Changes.Unchanged.
	unchanged map[string]string
	row       [][]byte
	markers   []byte
}

func newDecoder(s state, n naming, to *spool) *decoder {
	d := &decoder{state: s, naming: n, to: to, unchanged: map[string]string{}}
	for i, name := range n.names {
		if s.Key == nil || slices.Contains(s.Key, name) {
			d.keyAt = append(d.keyAt, i)
		}
	}
	return d
}

func (d *decoder) handle(message pglogrepl.Message) error {
	switch m := message.(type) {
	case *pglogrepl.RelationMessage:
		return d.checkRelation(m)
	case *pglogrepl.TruncateMessage:
		return gap("the source was truncated")
	case *pglogrepl.InsertMessage:
		return d.add(m.RelationID, source.Written, m.Tuple, nil)
	case *pglogrepl.DeleteMessage:
		return d.add(m.RelationID, source.Deleted, m.OldTuple, nil)
	case *pglogrepl.UpdateMessage:
		if m.OldTuple == nil || d.Key != nil && d.sameKey(m.OldTuple, m.NewTuple) {
			return d.add(m.RelationID, source.Written, m.NewTuple, m.OldTuple)
		}
		if err := d.add(m.RelationID, source.Deleted, m.OldTuple, nil); err != nil {
			return err
		}
		return d.add(m.RelationID, source.Moved, m.NewTuple, m.OldTuple)
	}
	return nil
}

// checkRelation finds what was changed and changed back between two runs. A partition is described before its
// changes, though those come as the whole table's.
func (d *decoder) checkRelation(m *pglogrepl.RelationMessage) error {
	var names, identity []string
	for _, c := range m.Columns {
		if names = append(names, c.Name); c.Flags&1 != 0 {
			identity = append(identity, c.Name)
		}
	}
	_, isLeaf := d.Storage[m.RelationID]
	switch {
	case m.RelationID == d.Table && !slices.Equal(names, d.names):
		return gap("the log has changes with other columns")
	case m.RelationID != d.Table && !isLeaf:
		return gap("the log has changes of %s, which is no partition of the source now", m.RelationName)
	case isLeaf && m.ReplicaIdentity != 'f' && (d.Key == nil || !within(d.Key, identity)):
		return gap("the log has changes under another replica identity")
	}
	return nil
}

func (d *decoder) sameKey(old, now *pglogrepl.TupleData) bool {
	return len(old.Columns) == len(d.names) && len(now.Columns) == len(d.names) && !slices.ContainsFunc(d.keyAt, func(i int) bool {
		return now.Columns[i].DataType != pglogrepl.TupleDataTypeToast && !bytes.Equal(old.Columns[i].Data, now.Columns[i].Data)
	})
}

// add saves a change. An update leaves out a large value that it did not change, unless the old row has it.
func (d *decoder) add(relation uint32, kind string, tuple, old *pglogrepl.TupleData) error {
	if relation != d.Table || tuple == nil || len(tuple.Columns) != len(d.names) || old != nil && len(old.Columns) != len(d.names) {
		return gap("the log has changes of another table, or with other columns")
	}
	d.row, d.markers = d.row[:0], d.markers[:0]
	for i, c := range tuple.Columns {
		if c.DataType == pglogrepl.TupleDataTypeToast && old != nil && old.Columns[i].DataType == pglogrepl.TupleDataTypeText {
			c = old.Columns[i]
		}
		var value []byte
		switch place := d.places[i]; {
		case c.DataType == pglogrepl.TupleDataTypeNull:
		case c.DataType == pglogrepl.TupleDataTypeText:
			if value = c.Data; value == nil {
				value = []byte{}
			}
		case slices.Contains(d.keyAt, i):
			return gap("the log leaves out %q, which finds a changed row", d.names[i])
		case place >= 0 && kind != source.Deleted:
			d.unchanged[d.want.Columns[place].Field.Name] = marker(place)
			d.markers = append(d.markers, marker(place)...)
		}
		d.row = append(d.row, value)
	}
	d.row = append(d.row, []byte(kind), d.markers)
	return d.to.add(d.row)
}
