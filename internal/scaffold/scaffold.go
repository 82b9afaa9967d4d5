// Package scaffold writes a team's first project.
package scaffold

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"golang.org/x/mod/module"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/lake"
)

// Atlas holds files of Atlas's own repository. The package at its top sets it.
var Atlas fs.FS

// project holds templates. Each name loses its ".tmpl", which keeps Go's tools and git from acting on it here.
//
//go:embed all:project
var project embed.FS

// Options describe a project.
type Options struct {
	Dir string
	// Module is its Go module's path. The default is made from the folder's name.
	Module string
	// Atlas is the version of Atlas that it uses, or the folder of a checkout. The default is the running one.
	Atlas string
}

// Project is what was written.
type Project struct {
	Dir      string   `json:"dir"`
	Module   string   `json:"module"`
	Pipeline string   `json:"pipeline"`
	Files    []string `json:"files"`
	Release
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// Write writes a project into a folder. It changes nothing if a file is in the way.
func Write(o Options) (p Project, err error) {
	if p.Dir, err = filepath.Abs(o.Dir); err != nil {
		return p, err
	}
	p.Pipeline = strings.Trim(notInNames.ReplaceAllString(strings.ToLower(filepath.Base(p.Dir)), "-"), "-")
	if lake.CheckPipelineName(p.Pipeline) != nil {
		p.Pipeline = "orders"
	}
	p.Module = cmp.Or(o.Module, "example.com/"+p.Pipeline)
	if err := module.CheckImportPath(p.Module); err != nil {
		return p, fault.Usage.Errorf("--module: %w", err)
	}
	if p.Release, err = findRelease(o.Atlas); err != nil {
		return p, err
	}
	files, err := p.contents()
	if err != nil {
		return p, err
	}
	p.Files = slices.Sorted(maps.Keys(files))
	for _, name := range p.Files {
		if _, err := os.Lstat(filepath.Join(p.Dir, name)); !errors.Is(err, fs.ErrNotExist) {
			return p, fault.Usage.Errorf("%w, so nothing was written: name a new folder", cmp.Or(err, fmt.Errorf("%s exists", filepath.Join(o.Dir, name))))
		}
	}
	for _, name := range p.Files {
		mode, target := fs.FileMode(0o666), filepath.Join(p.Dir, name)
		if path.Dir(name) == ".github/scripts" {
			mode = 0o777
		}
		if err := cmp.Or(os.MkdirAll(filepath.Dir(target), 0o777), os.WriteFile(target, files[name], mode)); err != nil {
			return p, err
		}
	}
	return p, nil
}

func (p Project) contents() (map[string][]byte, error) {
	files := map[string][]byte{}
	err := eachFile(Atlas, ".", func(name string, content []byte) (err error) {
		switch name {
		case "go.mod":
			content, err = p.goMod(content)
		case "dagger.json":
			content, err = p.daggerConfig(content)
		}
		files[name] = content
		return err
	})
	return files, cmp.Or(err, eachFile(project, "project", func(name string, content []byte) error {
		t, err := template.New(name).Parse(string(content))
		if err != nil {
			return err
		}
		var filled bytes.Buffer
		err = t.Execute(&filled, p)
		files[strings.TrimSuffix(strings.TrimPrefix(name, "project/"), ".tmpl")] = filled.Bytes()
		return err
	}))
}

func eachFile(files fs.FS, root string, visit func(name string, content []byte) error) error {
	return fs.WalkDir(files, root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		return visit(name, content)
	})
}

// daggerConfig makes Atlas's module the project's own, so that `dagger call run` works there.
func (p Project) daggerConfig(atlas []byte) ([]byte, error) {
	type dependency struct {
		Name   string `json:"name"`
		Source string `json:"source"`
	}
	var config struct {
		Name          string     `json:"name"`
		EngineVersion string     `json:"engineVersion"`
		Blueprint     dependency `json:"blueprint"`
	}
	if err := json.Unmarshal(atlas, &config); err != nil {
		return nil, err
	}
	config.Name, config.Blueprint = p.Pipeline, dependency{"atlas", atlasModule + "@" + p.ref()}
	data, err := json.MarshalIndent(config, "", "  ")
	return append(data, '\n'), err
}
