package lake

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/store"
)

// A rename moves no file. A table's files keep the name that it first had, its stored name, and one document says which
// table that is now. So a rename is one write, and the lake is the same to this code before and after it.

const namesFile = "names.json"

// Names says where the tables lie that were renamed. Any other lies under its own name. The zero value has none.
type Names struct {
	Format int `json:"format"`
	// Tables goes by their present names.
	Tables map[string]naming `json:"tables"`
	// Inherited has, by a name, the stored names of dropped tables whose erased keys stay out of the table of that name.
	Inherited map[string][]string `json:"inherited,omitempty"`
}

// naming is a table's entry in Names.
type naming struct {
	Stored string `json:"stored"`
	// Formerly are its earlier names that still mean it, and Released those that have gone to other tables.
	Formerly []string `json:"formerly,omitempty"`
	Released []string `json:"released,omitempty"`
	// Dropping is set while its files are being removed.
	Dropping bool `json:"dropping,omitempty"`
}

func (n Names) clone() Names {
	c := Names{Format: Format, Tables: map[string]naming{}, Inherited: map[string][]string{}}
	maps.Copy(c.Tables, n.Tables)
	maps.Copy(c.Inherited, n.Inherited)
	return c
}

func (n Names) inherit(name string, stored ...string) {
	if len(stored) > 0 {
		n.Inherited[name] = without(slices.Concat(n.Inherited[name], stored))
	}
}

// taken reports whether a new table must keep off a stored name.
func (n Names) taken(stored string) bool {
	for _, inherited := range n.Inherited {
		if slices.Contains(inherited, stored) {
			return true
		}
	}
	return n.holder(stored) != ""
}

// Current returns the present name of the table that a name means.
func (n Names) Current(name string) string {
	for current, t := range n.Tables {
		if slices.Contains(t.Formerly, name) {
			return current
		}
	}
	return name
}

// Stored returns the name under which a table's files lie. If its own is taken, that ends in "-2" or the like, as no table's name can.
func (n Names) Stored(name string) string {
	if t, ok := n.Tables[n.Current(name)]; ok {
		return t.Stored
	}
	stored := name
	for i := 2; n.taken(stored); i++ {
		stored = fmt.Sprintf("%s-%d", name, i)
	}
	return stored
}

// At returns the present name of the table whose files lie under a stored name.
func (n Names) At(stored string) string {
	if name := n.holder(stored); name != "" {
		return name
	}
	return stored
}

func (n Names) holder(stored string) string {
	for name, t := range n.Tables {
		if t.Stored == stored {
			return name
		}
	}
	return ""
}

// Aliases lists the other names that mean the same table.
func (n Names) Aliases(name string) []string {
	current := n.Current(name)
	return without(append([]string{current}, n.Tables[current].Formerly...), name)
}

// Past lists the other names that the table has had, whatever they mean now.
func (n Names) Past(name string) []string {
	return slices.Concat(n.Aliases(name), n.Tables[n.Current(name)].Released)
}

// CheckWritable refuses a table's former name to a block that would write it. That is old code, or means another table.
func (n Names) CheckWritable(name string) error {
	if current := n.Current(name); current != name {
		return fault.Usage.Errorf("table %[1]s was renamed to %[2]s: write it as %[2]s, or rename it back with Formerly %[2]s; "+
			"a new table can take the name only in the program that writes %[2]s", name, current)
	}
	return nil
}

// without returns the names in order, each once, less some.
func without(names []string, unwanted ...string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return slices.Contains(unwanted, name) })
}

// namesView is a lake's Names as it was found, and as the code makes it.
type namesView struct {
	found      Names
	generation store.Generation
	Names
	// problems has the declared names that cannot be given to a table.
	problems map[string]error
}

// Names returns the tables' names, with the renames that the code declares, whether or not a run has stored those.
func (l *Lake) Names(ctx context.Context) (Names, error) {
	view, err := l.view(ctx)
	return view.Names, err
}

func (l *Lake) view(ctx context.Context) (namesView, error) {
	if l.parent != nil {
		return l.parent.view(ctx)
	}
	l.naming.Lock()
	defer l.naming.Unlock()
	if view := l.names.Load(); view != nil {
		return *view, nil
	}
	return l.readNames(ctx)
}

// readNames needs l.naming.
func (l *Lake) readNames(ctx context.Context) (namesView, error) {
	found, generation, err := Load[Names](ctx, l.root(), namesFile)
	if errors.Is(err, errDamaged) {
		// Load's remedy would lose them.
		err = fmt.Errorf("%s is damaged, and says where the renamed tables lie: put it back from a backup", store.URIOf(l.Store, namesFile))
	}
	if err != nil {
		return namesView{}, err
	}
	for name, t := range found.Tables {
		if CheckTableName(name) != nil || !storedName.MatchString(t.Stored) {
			return namesView{}, fmt.Errorf("%s is damaged: it puts %q at %q; put it back from a backup", store.URIOf(l.Store, namesFile), name, t.Stored)
		}
	}
	for name, inherited := range found.Inherited {
		if slices.ContainsFunc(inherited, func(stored string) bool { return !storedName.MatchString(stored) }) {
			return namesView{}, fmt.Errorf("%s is damaged: %q inherits from %q; put it back from a backup", store.URIOf(l.Store, namesFile), name, inherited)
		}
	}
	view := namesView{found: found, generation: generation, Names: found.clone(), problems: map[string]error{}}
	if err := l.applyDeclared(ctx, view); err != nil {
		return namesView{}, err
	}
	l.names.Store(&view)
	return view, nil
}

func (l *Lake) root() Folder { return Folder{Path: l.URI(), Store: l.Store} }

// StoredName is Names.Stored, for a lake in which a table has been opened or Names has been called.
func (l *Lake) StoredName(table string) string {
	if l.parent != nil {
		return l.parent.StoredName(table)
	}
	if view := l.names.Load(); view != nil {
		return view.Stored(table)
	}
	return table
}

// StoredName is that of the folder's lake.
func (f Folder) StoredName(table string) string {
	if f.lake == nil {
		return table
	}
	return f.lake.StoredName(table)
}
