// Package model reads a folder of .sql files: each is one query, with a header that declares its table.
package model

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/atlas/atlas/pipeline"
)

// macroFolder holds macros, at any depth.
const macroFolder = "macros"

// Model is a query with its parameters and macros filled in.
type Model struct {
	File string
	SQL  string
	// Lines says where each line of SQL was written, as "file:line".
	Lines       []string
	Into        pipeline.Table
	From        []string
	MaxLoss     float64
	Incremental bool
}

// Load reads the models below a folder, in order of their paths. params holds SQL constants by name.
func Load(files fs.FS, dir string, params map[string]string) ([]Model, error) {
	var queries []file
	e := expander{params: params, macros: map[string]file{}}
	dir = path.Clean(dir)
	err := fs.WalkDir(files, dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		// Editors, archivers and other tools leave such files beside those that people write.
		if hidden := name != dir && strings.ContainsAny(entry.Name()[:1], "._"); hidden && entry.IsDir() {
			return fs.SkipDir
		} else if hidden || entry.IsDir() || !strings.EqualFold(path.Ext(name), ".sql") {
			return nil
		}
		f, err := read(files, name)
		if err != nil {
			return err
		}
		inside := strings.TrimPrefix(name, dir+"/")
		f.path = strings.Split(inside[:len(inside)-len(".sql")], "/")
		if slices.Contains(f.path[:len(f.path)-1], macroFolder) {
			return e.addMacro(f)
		}
		queries = append(queries, f)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(queries) == 0 {
		return nil, fmt.Errorf("there is no .sql file in the folder %q", dir)
	}
	var models []Model
	for _, f := range queries {
		m, err := f.model(e)
		if at := slices.IndexFunc(models, func(other Model) bool { return other.Into.Name == m.Into.Name }); err == nil && at >= 0 {
			err = fmt.Errorf("%s and %s both write %s: give one another name", models[at].File, m.File, m.Into.Name)
		}
		if err != nil {
			return nil, err
		}
		models = append(models, m)
	}
	return models, nil
}

func (f file) model(e expander) (Model, error) {
	var h header
	if err := f.decode(&h); err != nil {
		return Model{}, err
	}
	if h.Name == "" {
		h.Name = strings.Join(f.path, ".")
	}
	columns := map[string]string{}
	for name, text := range h.Columns {
		columns[name] = string(text)
	}
	text, err := e.expand(f, nil, nil)
	if err == nil && text.sql == "" {
		err = errors.New(f.name + ": it has no query")
	}
	return Model{
		File: f.name, SQL: text.sql, Lines: text.lines, From: h.From, MaxLoss: h.MaxLoss, Incremental: h.Incremental,
		Into: pipeline.Table{
			Name: h.Name, Formerly: h.Formerly, Key: h.Key, PartitionBy: h.PartitionBy, ClusterBy: h.ClusterBy, DeletionVectors: h.DeletionVectors, URI: h.URI,
			Slice: pipeline.Slice{Column: h.Slice.Column, Values: h.Slice.Values}, Description: string(h.Description), ColumnDescriptions: columns,
		},
	}, err
}
