package sink

import (
	"errors"
	"fmt"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
)

// KeySchema returns the columns of Deletes. It fails for a load that breaks the contract.
func (l Load) KeySchema() (schema.Schema, error) {
	switch {
	case len(l.Schema) == 0:
		return nil, errors.New("a load needs at least one column")
	case len(l.Key) == 0 && !l.Replace && len(l.Deletes)+len(l.Upserts) > 0:
		return nil, errors.New("a table without a key can only be replaced whole")
	}
	for _, f := range l.Schema {
		if f.Name == "" || strings.ContainsRune(f.Name, 0) {
			return nil, fault.Usage.Errorf("the column name %q cannot be replicated: rename it in a Transform", f.Name)
		}
	}
	key, err := l.Schema.Select(l.Key)
	if err != nil {
		return nil, fault.Usage.Errorf("the key does not fit the table: %w", err)
	}
	return key, nil
}

// CheckFrom fails with class fault.Overtaken unless the load starts from the target's current position.
func (l Load) CheckFrom(current *Position) error {
	if current == l.From || current != nil && l.From != nil && *current == *l.From {
		return nil
	}
	return fault.Overtaken.Errorf("the target is at %s, but this load starts from %s, so something else changed it first: run again",
		spell(current), spell(l.From))
}

func spell(p *Position) string {
	if p == nil {
		return "no position"
	}
	return fmt.Sprintf("version %d of %s", p.Version, p.Table)
}
