package postgres

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/stage"
)

// state is the State of a source.Mark: what the table was like, in all that its changes do not tell.
type state struct {
	Table   uint32            `json:"table"`
	Shape   string            `json:"shape"`
	Storage map[uint32]string `json:"storage"`
	// Columns are those that a change has, and Key those that find its row.
	Columns  []column `json:"columns"`
	Key      []string `json:"key,omitempty"`
	KeyIndex uint32   `json:"key_index,omitempty"`

	// Cluster tells apart databases that were cloned, or set up by the same commands, whose ids and positions are alike.
	Cluster     string `json:"cluster,omitempty"`
	Publication string `json:"publication,omitempty"`
	Published   string `json:"published,omitempty"`

	// Unfinished is the oldest transaction whose rows a cursor may not have seen, and Highest the cursor's value.
	Unfinished uint64  `json:"unfinished,omitempty"`
	Highest    *string `json:"highest,omitempty"`
}

func gap(format string, args ...any) error { return &source.Gap{Reason: fmt.Sprintf(format, args...)} }

func stateOf(m *source.Mark) (s state, err error) {
	if json.Unmarshal(m.State, &s) != nil || len(s.Columns) == 0 {
		return s, gap("its position is damaged")
	}
	return s, nil
}

func (s state) mark(at schedule.LogPosition) (source.Mark, error) {
	encoded, err := json.Marshal(s)
	return source.Mark{LogPosition: at, State: encoded}, err
}

func (t table) state(k key) state {
	s := state{Table: t.OID, Shape: t.Shape, Key: k.Columns, KeyIndex: k.Index, Storage: map[uint32]string{}}
	for _, l := range t.Leaves {
		s.Storage[l.OID] = l.Storage
	}
	return s
}

func (s setup) state() state {
	k, _ := s.logKey()
	now := s.table.state(k)
	now.Cluster, now.Publication, now.Published = s.Cluster, s.Publication, s.Published
	return now
}

// leadsTo returns a gap unless changes can turn the table as it was into the table as it is. added are its new partitions.
func (s state) leadsTo(now state) (added []uint32, _ error) {
	switch {
	case s.Cluster != now.Cluster:
		return nil, gap("the source is in another database now")
	case s.Table != now.Table:
		return nil, gap("the source is another table now")
	case s.Shape != now.Shape:
		return nil, gap("the source's columns or their types changed")
	case s.KeyIndex != now.KeyIndex:
		return nil, gap("the source's key changed")
	case s.Published != now.Published:
		return nil, gap("the source's publication changed")
	}
	for oid, storage := range s.Storage {
		if now.Storage[oid] != storage {
			return nil, gap("the source was truncated or rewritten, or lost a partition")
		}
	}
	for oid := range now.Storage {
		if _, known := s.Storage[oid]; !known {
			added = append(added, oid)
		}
	}
	if len(added) > 0 && s.Key == nil {
		return nil, gap("the source has a new partition, and no key")
	}
	return added, nil
}

func namesOf(columns []column) []string {
	return sqltext.Map(columns, func(c column) string { return c.Name })
}

// changeColumns are the columns of saved changes.
func (s state) changeColumns() []column {
	return append(slices.Clone(s.Columns), column{Name: source.ChangeColumn, Type: "text"}, column{Name: source.UnchangedColumn, Type: "text"})
}

// written selects the rows of a table that meet a condition, as changes.
func (s state) written(table, condition string) string {
	return fmt.Sprintf("SELECT %s, '%s', NULL FROM %s WHERE %s", sqltext.Names(namesOf(s.Columns)), source.Written, table, condition)
}

// checkRequest refuses a request that changes could not serve. leftOut are the columns that they lack.
func checkRequest(want source.Request, columns []column, key, leftOut []string) error {
	for i, place := range stage.Places(namesOf(columns), want) {
		c := columns[i]
		switch stored, isKey := place >= 0 || want.New == source.AddNew, slices.Contains(key, c.Name); {
		case stored && slices.Contains(leftOut, c.Name):
			return fault.Usage.Errorf("the column %q is generated, and the log leaves such columns out: "+
				"declare the others in Columns, set NewColumns to IgnoreColumns, and compute it in a Transform", c.Name)
		case isKey && place < 0 && want.New == source.IgnoreNew:
			return fault.Usage.Errorf("the column %q finds the row that a change is for, so it must be stored: add it to Columns", c.Name)
		case isKey && place >= 0 && c.merges(want.Columns[place].Field.Type):
			return fault.Usage.Errorf("the column %q finds the row that a change is for, and two values of %s may be one %s: "+
				"declare it with its own type or as VARCHAR, and convert it in a Transform", c.Name, c.Spelled, want.Columns[place].Field.TypeName())
		}
	}
	return nil
}

// merges reports whether two of the column's values may be one of a type. A number that an exact type cannot hold is rejected.
func (c column) merges(to schema.Type) bool {
	exact := func(t schema.Type) bool { return t.Integral() || t.Kind == schema.Decimal }
	from, _ := c.scalar()
	return !c.Array && to.Kind != from.Type.Kind && to.Kind != schema.String && (!exact(to) || !exact(from.Type) && c.Type != "numeric")
}

// naming translates a change's columns into the requested ones.
type naming struct {
	want   source.Request
	names  []string
	places []int
}

func (s state) naming(want source.Request) naming {
	names := namesOf(s.Columns)
	return naming{want, names, stage.Places(names, want)}
}

func (n naming) key(names []string) (key []string, _ error) {
	for _, name := range names {
		i := slices.Index(n.names, name)
		if i < 0 || n.places[i] < 0 {
			return nil, gap("the table lacks the source's column %q", name)
		}
		key = append(key, n.want.Columns[n.places[i]].Field.Name)
	}
	return key, nil
}

// marker stands for a requested column in source.UnchangedColumn.
func marker(place int) string { return "[" + strconv.Itoa(place) + "]" }
