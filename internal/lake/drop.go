package lake

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/store"
)

// Part is a folder of a table's files, or a bookmark.
type Part struct {
	// Path is within the lake.
	Path  string `json:"path"`
	Files int    `json:"files"`
	Bytes int64  `json:"bytes"`

	objects []store.Info
}

func halfDropped(name string) error {
	return fault.Usage.Errorf("table %[1]s is half dropped: finish that with \"table drop %[1]s --yes\"", name)
}

// Dropping reports whether a drop of the table has begun and not ended.
func (n Names) Dropping(name string) bool { return n.Tables[name].Dropping }

// foldersOf names the folders beside a table in which the lake may keep something of it, other than its erasures.
func (l *Lake) foldersOf(ctx context.Context, stored string) ([]string, error) {
	folders := []string{indexesDir + stored}
	withState, err := l.foldersIn(ctx, stateDir)
	if err != nil {
		return nil, err
	}
	for _, pipeline := range withState {
		folders = append(folders, stateDir+pipeline+"/"+stored)
	}
	pipelines, err := l.Folders(ctx)
	for _, p := range pipelines {
		folders = append(folders, p.Path+"/"+deliveriesDir+stored, p.Path+"/"+reportsDir+stored)
	}
	return folders, err
}

// Parts lists what dropping a table removes, the table's own folder first.
func (l *Lake) Parts(ctx context.Context, name string) ([]Part, error) {
	names, err := l.Names(ctx)
	if err != nil {
		return nil, err
	}
	stored := names.Stored(name)
	folders, err := l.foldersOf(ctx, stored)
	if err != nil {
		return nil, err
	}
	own, err := l.ownFiles(ctx, stored, names.Dropping(name))
	if err != nil {
		return nil, err
	}
	parts := []Part{{Path: TablePath(stored), objects: own}}
	for _, folder := range folders {
		files, err := l.Store.List(ctx, store.Range{Prefix: folder + "/"})
		if err != nil {
			return nil, err
		}
		parts = append(parts, Part{Path: folder, objects: files})
	}
	pipelines, err := l.Folders(ctx)
	if err != nil {
		return nil, err
	}
	for _, p := range pipelines {
		marks, err := l.Store.List(ctx, store.Range{Prefix: p.Path + "/" + bookmarksDir})
		if err != nil {
			return nil, err
		}
		for _, mark := range marks {
			if names.Current(path.Base(mark.Name)) == name {
				parts = append(parts, Part{Path: mark.Name, objects: []store.Info{mark}})
			}
		}
	}
	for i := range parts {
		for _, object := range parts[i].objects {
			parts[i].Files++
			parts[i].Bytes += object.Size
		}
		if err := l.checkUnlinked(parts[i].objects); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(parts, func(p Part) bool { return p.Files == 0 }), nil
}

// ownFiles lists a table's folder, without the tables inside it. A layer's folder is no table's, unless it has or had a log.
func (l *Lake) ownFiles(ctx context.Context, stored string, hadLog bool) ([]store.Info, error) {
	folder := TablePath(stored) + "/"
	files, err := l.Store.List(ctx, store.Range{Prefix: folder})
	nested := map[string]bool{}
	for _, f := range files {
		if table, _, inLog := strings.Cut(f.Name, "/"+logDir); inLog && table+"/" == folder {
			hadLog = true
		} else if inLog {
			nested[table] = true
		}
	}
	if !hadLog && !strings.Contains(stored, ".") {
		return nil, err
	}
	return slices.DeleteFunc(files, func(f store.Info) bool {
		for dir := path.Dir(f.Name); strings.HasPrefix(dir, folder); dir = path.Dir(dir) {
			if nested[dir] {
				return true
			}
		}
		return false
	}), err
}

// checkUnlinked refuses files that a local lake reaches through a symbolic link, since they lie somewhere else.
func (l *Lake) checkUnlinked(files []store.Info) error {
	if !location.IsLocal(l.URI()) || len(files) == 0 {
		return nil
	}
	root, err := filepath.EvalSymlinks(l.URI())
	if err != nil {
		return err
	}
	checked := map[string]bool{}
	for _, f := range files {
		dir := filepath.Join(root, path.Dir(f.Name))
		if checked[dir] {
			continue
		}
		checked[dir] = true
		target, err := filepath.EvalSymlinks(dir)
		if err != nil {
			return err
		}
		if target != dir {
			return fault.Usage.Errorf("%s leads through a symbolic link to %s, which a drop leaves alone: remove the link first", dir, target)
		}
	}
	return nil
}

// Drop removes a table's Parts. Meanwhile the name is marked, so that nothing reads or writes what a kill leaves.
func (l *Lake) Drop(ctx context.Context, name string, parts []Part) error {
	view, err := l.view(ctx)
	if err != nil {
		return err
	}
	names, generation := view.found.clone(), view.generation
	t := names.Tables[name]
	t.Stored, t.Dropping = view.Stored(name), true
	names.Tables[name] = t
	defer l.names.Store(nil)
	if generation, err = Save(ctx, l.root(), namesFile, names, generation); err != nil {
		return err
	}
	for _, part := range parts {
		// Other tools do not see the mark, so the log goes before the files that it names.
		log := slices.DeleteFunc(slices.Clone(part.objects), func(f store.Info) bool { return !strings.Contains(f.Name, "/"+logDir) })
		rest := slices.DeleteFunc(slices.Clone(part.objects), func(f store.Info) bool { return strings.Contains(f.Name, "/"+logDir) })
		for _, files := range [][]store.Info{log, rest} {
			if err := l.root().Remove(ctx, files); err != nil {
				return err
			}
		}
		if err := l.removeEmpty(ctx, part.Path); err != nil {
			return err
		}
	}
	// Remove passes over a file that has changed, and a writer that began before the mark may have added some.
	l.names.Store(nil)
	left, err := l.Parts(ctx, name)
	if err != nil {
		return err
	}
	if len(left) > 0 {
		return fault.Overtaken.Errorf("something wrote to %s during the drop: stop it, and drop the table again", left[0].Path)
	}
	if err := l.removeEmpty(ctx, TablePath(t.Stored)); err != nil {
		return err
	}
	if err := l.leaveErasures(ctx, names, name); err != nil {
		return err
	}
	delete(names.Tables, name)
	_, err = Save(ctx, l.root(), namesFile, names, generation)
	return err
}

// removeEmpty removes a local folder that has only folders left.
func (l *Lake) removeEmpty(ctx context.Context, folder string) error {
	if files, err := l.Store.List(ctx, store.Range{Prefix: folder + "/"}); err != nil || len(files) > 0 {
		return err
	}
	return store.RemoveFolder(ctx, l.Store, folder)
}
