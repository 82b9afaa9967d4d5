package files

import (
	"archive/zip"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
)

// maxArchiveDepth bounds how many zip archives may lie inside each other.
const maxArchiveDepth = 3

// members returns the wanted files of a zip archive, or the file itself if it is a workbook. pattern is as Source.Member.
func (s Source) members(ctx context.Context, archive *File, pattern string, depth int) ([]*File, error) {
	all, err := s.entries(ctx, archive, depth)
	if err != nil || slices.Contains(all, archive) {
		return all, err
	}
	wanted := s.matching(archive, all, pattern)
	// Only if no file will do are the archives among them opened.
	for level := depth + 1; len(wanted) == 0 && slices.ContainsFunc(all, namedZip); level++ {
		var deeper []*File
		for _, member := range all {
			inside := []*File{member}
			if namedZip(member) {
				if inside, err = s.entries(ctx, member, level); err != nil {
					return nil, err
				}
			}
			deeper = append(deeper, inside...)
		}
		all, wanted = deeper, s.matching(archive, deeper, pattern)
	}
	if pattern == "" && len(wanted) == 0 {
		wanted = all
	}
	if wanted, err = sidecarsOf(s.Format).attach(wanted, all); err != nil {
		return nil, err
	}
	switch {
	case len(all) == 0:
		return nil, fault.Rejected.Errorf("%s is an archive without files", archive.Name)
	case len(wanted) == 0:
		return nil, fault.Rejected.Errorf("%s holds no file that matches the Member %q: it has %d files %q", archive.Name, pattern, len(all), namesIn(archive, all))
	case pattern == "" && len(wanted) > 1:
		if _, ok := s.Format.(SidecarFormat); ok {
			all = wanted
		}
		return nil, fault.Rejected.Errorf("%s holds %d files %q: set Member to a pattern for the ones to read", archive.Name, len(all), namesIn(archive, all))
	}
	slices.SortFunc(wanted, func(a, b *File) int { return strings.Compare(a.Name, b.Name) })
	var found []*File
	for _, member := range wanted {
		inside, err := s.contents(ctx, member, "", depth+1)
		if err != nil {
			return nil, err
		}
		found = append(found, inside...)
	}
	return found, nil
}

func namedZip(f *File) bool { return strings.EqualFold(path.Ext(f.Name), ".zip") }

func namesIn(archive *File, members []*File) (names []string) {
	for _, member := range members[:min(len(members), 10)] {
		names = append(names, strings.TrimPrefix(member.Name, archive.Name+"/"))
	}
	return names
}

// matching returns the members that match the pattern or, without one, that have an extension of the format.
func (s Source) matching(archive *File, members []*File, pattern string) []*File {
	return slices.DeleteFunc(slices.Clone(members), func(member *File) bool {
		name := strings.TrimPrefix(member.Name, archive.Name+"/")
		if pattern != "" {
			return !newPattern("**/" + pattern).matches(name)
		}
		return !slices.Contains(s.Format.Extensions(), path.Ext(strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(name), ".gz"), ".zst")))
	})
}

// entries returns the files of a zip archive, or the archive itself if it is a workbook.
func (s Source) entries(ctx context.Context, archive *File, depth int) ([]*File, error) {
	if depth >= maxArchiveDepth {
		return nil, fault.Rejected.Errorf("%s lies inside other archives, deeper than the limit of %d", archive.Name, maxArchiveDepth)
	}
	local, err := archive.Local(ctx)
	if err != nil {
		return nil, err
	}
	z, err := OpenZip(archive, local)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(z.File, func(entry *zip.File) bool { return entry.Name == "[Content_Types].xml" }) {
		if !slices.Contains(s.Format.Extensions(), ".xlsx") {
			return nil, errors.Join(fault.Rejected.Errorf("%s is a workbook: read it with source.XLSX", archive.Name), z.Close())
		}
		return []*File{archive}, z.Close()
	}
	archive.object.archives = append(archive.object.archives, z)
	var packed float64
	for _, entry := range z.File {
		packed += float64(entry.CompressedSize64)
	}
	var all []*File
	for _, entry := range z.File {
		name := path.Clean(strings.ReplaceAll(entry.Name, `\`, "/"))
		if entry.FileInfo().IsDir() || !newPattern("**").matches(name) {
			continue
		}
		member := &File{Name: archive.Name + "/" + name, MayBeEmpty: archive.MayBeEmpty, object: archive.object}
		// A member may be compressed itself, and gets its share of the archive's limit for that.
		member.Limit = max(int64(entry.UncompressedSize64), int64(float64(archive.Limit)*float64(entry.CompressedSize64)/max(1, packed)))
		member.packed = func(context.Context) (io.ReadCloser, error) { return entry.Open() }
		all = append(all, member)
	}
	return all, nil
}

// OpenZip opens the local copy of a zip archive, unless it would unpack to more than the file's limit.
func OpenZip(file *File, local string) (*zip.ReadCloser, error) {
	z, err := zip.OpenReader(local)
	if err != nil {
		return nil, Blame(damaged(err), file.Name, 0)
	}
	left := uint64(file.Limit)
	for _, entry := range z.File { // the reader holds each member to the size that it states
		if entry.UncompressedSize64 > left {
			err = errExpansion
			break
		}
		if left -= entry.UncompressedSize64; entry.Flags&1 != 0 {
			err = errors.New("the archive has a password")
		}
	}
	if err != nil {
		z.Close()
		return nil, Blame(err, file.Name, 0)
	}
	return z, nil
}
