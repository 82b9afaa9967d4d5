package scaffold

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"github.com/atlas/atlas/internal/base/fault"
)

const atlasModule = "github.com/atlas/atlas"

// Release is the Atlas that a project uses. One of the two is set.
type Release struct {
	Version  string `json:"atlas_version,omitempty"`
	Checkout string `json:"atlas_checkout,omitempty"`
}

func findRelease(given string) (Release, error) {
	if semver.IsValid(given) && semver.Canonical(given) == given {
		return Release{Version: given}, nil
	}
	if given != "" {
		dir, err := filepath.Abs(given)
		if err != nil || !isCheckout(dir) {
			return Release{}, fault.Usage.Errorf("--atlas is %q, and must be a version such as v1.2.0, or a checkout of Atlas", given)
		}
		return Release{Checkout: dir}, nil
	}
	// A folder in Go's module cache has the version in its name.
	_, source, _, _ := runtime.Caller(0)
	if dir := filepath.Join(source, "..", "..", ".."); filepath.IsAbs(dir) && !strings.Contains(filepath.Base(dir), "@") && isCheckout(dir) {
		return Release{Checkout: dir}, nil
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == atlasModule && m.Replace == nil && semver.IsValid(m.Version) && semver.Build(m.Version) == "" {
				return Release{Version: m.Version}, nil
			}
		}
	}
	return Release{}, fault.Usage.Errorf("this binary does not know its release of Atlas: give --atlas a version such as v1.2.0, or a checkout")
}

func isCheckout(dir string) bool {
	content, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	return err == nil && modfile.ModulePath(content) == atlasModule
}

// ref names the release to git.
func (r Release) ref() string {
	if commit, err := module.PseudoVersionRev(r.Version); err == nil {
		return commit
	}
	return cmp.Or(r.Version, "main")
}

// goMod requires Atlas and, so that the first build needs nothing that Atlas's own did not, all that Atlas requires.
func (p Project) goMod(atlas []byte) ([]byte, error) {
	theirs, err := modfile.Parse("go.mod", atlas, nil)
	if err != nil {
		return nil, err
	}
	ours := &modfile.File{}
	if err := cmp.Or(ours.AddModuleStmt(p.Module), ours.AddGoStmt(theirs.Go.Version)); err != nil {
		return nil, err
	}
	required := []*modfile.Require{{Mod: module.Version{Path: atlasModule, Version: cmp.Or(p.Version, "v0.0.0")}}}
	for _, r := range theirs.Require {
		required = append(required, &modfile.Require{Mod: r.Mod, Indirect: true})
	}
	ours.SetRequireSeparateIndirect(required)
	if p.Checkout != "" {
		if err := ours.AddReplace(atlasModule, "", p.Checkout, ""); err != nil {
			return nil, err
		}
	}
	return ours.Format()
}
