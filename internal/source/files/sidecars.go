package files

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/source"
)

// SidecarFormat is a Format whose files have others beside them, with the same name and another extension.
type SidecarFormat interface {
	Sidecars() Sidecars
}

// Sidecars lists the endings of a format's sidecar files, in lower case.
type Sidecars struct {
	// Read are part of the delivery. Ignored are left out even if a pattern matches them.
	Read, Ignored []string
}

// Sidecar returns the file beside f that has one of the format's Sidecars.Read, or nil.
func (f *File) Sidecar(extension string) *File { return f.sidecars[extension] }

// sidecars groups files by their names. Its zero value leaves each file on its own.
type sidecars struct {
	Sidecars
	mains []string
}

func sidecarsOf(f Format) sidecars {
	if with, ok := f.(SidecarFormat); ok {
		return sidecars{with.Sidecars(), f.Extensions()}
	}
	return sidecars{}
}

func extensionOf(name string) string { return strings.ToLower(path.Ext(name)) }

func stemOf(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }

// familyOf is the same for a file and its sidecars, whose names need not agree in case.
func familyOf(name string) string { return strings.ToLower(stemOf(name)) }

func (s sidecars) has(name string) bool { return slices.Contains(s.Read, extensionOf(name)) }

func (s sidecars) isMain(name string) bool { return slices.Contains(s.mains, extensionOf(name)) }

func (s sidecars) ignores(name string) bool {
	return slices.ContainsFunc(s.Ignored, func(end string) bool { return strings.HasSuffix(strings.ToLower(name), end) })
}

// complete adds to the picked objects their sidecars among the entries.
func (s sidecars) complete(picked, entries []source.Object) []source.Object {
	if s.Read == nil {
		return picked
	}
	families, named := map[string]bool{}, byName(picked)
	for _, o := range picked {
		families[familyOf(o.Name)] = families[familyOf(o.Name)] || s.isMain(o.Name)
	}
	for _, o := range entries {
		if _, ok := named[o.Name]; !ok && s.has(o.Name) && families[familyOf(o.Name)] {
			picked = append(picked, o)
		}
	}
	return picked
}

// group returns each wanted file followed by its sidecars among all. A sidecar without its file stays, for the format to refuse.
func group[T source.Object | *File](s sidecars, wanted, all []T, name func(T) string) ([][]T, error) {
	beside, claimed := map[string][]T{}, map[string]bool{}
	for _, file := range all {
		if s.has(name(file)) {
			key := familyOf(name(file)) + extensionOf(name(file))
			beside[key] = append(beside[key], file)
		}
	}
	var groups [][]T
	for _, file := range wanted {
		main, parts := name(file), []T{file}
		for _, extension := range s.Read {
			found := beside[familyOf(main)+extension]
			if !s.isMain(main) || len(found) == 0 {
				continue
			}
			if len(found) > 1 {
				found = slices.DeleteFunc(slices.Clone(found), func(f T) bool { return stemOf(name(f)) != stemOf(main) })
			}
			if len(found) != 1 {
				return nil, fault.Rejected.Errorf("%s has several %s files beside it, whose names differ only in case: remove all but one", main, extension)
			}
			parts, claimed[name(found[0])] = append(parts, found[0]), true
		}
		groups = append(groups, parts)
	}
	return slices.DeleteFunc(groups, func(parts []T) bool { return claimed[name(parts[0])] || s.ignores(name(parts[0])) }), nil
}

// attach gives the wanted members of an archive their sidecars.
func (s sidecars) attach(wanted, all []*File) (mains []*File, err error) {
	groups, err := group(s, wanted, all, func(f *File) string { return f.Name })
	for _, parts := range groups {
		mains, parts[0].sidecars = append(mains, parts[0]), map[string]*File{}
		for _, part := range parts[1:] {
			parts[0].sidecars[extensionOf(part.Name)] = part
		}
	}
	return mains, err
}

// bundleTag starts the generation of a file with sidecars. The list of its parts follows, so that a record of it is enough to read it again.
const bundleTag = "parts "

// bundle makes one object of a file and its sidecars, which changes when any of them does.
func (s sidecars) bundle(objects []source.Object) (bundles []source.Object, err error) {
	groups, err := group(s, objects, objects, func(o source.Object) string { return o.Name })
	for _, parts := range groups {
		whole := parts[0]
		if len(parts) > 1 {
			listed, err := json.Marshal(parts)
			if err != nil {
				return nil, err
			}
			sum := NewChecksum()
			whole.Size, whole.Generation = 0, bundleTag+string(listed)
			for _, part := range parts {
				fmt.Fprintln(sum, extensionOf(part.Name), part.Size, part.Checksum)
				if whole.Size += part.Size; part.Modified.After(whole.Modified) {
					whole.Modified = part.Modified
				}
			}
			whole.Checksum = Checksum(sum)
		}
		bundles = append(bundles, whole)
	}
	return bundles, err
}

// partsOf undoes bundle.
func partsOf(objects ...source.Object) (all []source.Object) {
	for _, o := range objects {
		var parts []source.Object
		if listed, ok := strings.CutPrefix(o.Generation, bundleTag); !ok || json.Unmarshal([]byte(listed), &parts) != nil || len(parts) == 0 {
			parts = []source.Object{o}
		}
		all = append(all, parts...)
	}
	return all
}
