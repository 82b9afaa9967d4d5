package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/atlas/atlas/internal/engine/plain"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/stage"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
)

// LineFormat is a Format whose plain files a cluster can read.
type LineFormat interface {
	// Dialect reads the start of a file. An error says why the file is not plain.
	Dialect(ctx context.Context, file *File, known stage.Known) (plain.Dialect, stage.Header, error)
}

// FooterFormat is a Format whose files a cluster can read as they are.
type FooterFormat interface {
	// Footer reads the end of the file at a URI. An error says why the file is not plain.
	Footer(file io.ReaderAt, size int64, uri string) (stage.Header, error)
}

// reachable is a place that other machines may reach too.
type reachable interface {
	place
	objects(ctx context.Context) (store.Store, error)
	// check fails if the object is no longer as listed.
	check(ctx context.Context, o source.Object) error
}

// candidate is an object on its way to being read by a cluster.
type candidate struct {
	source.Object
	header stage.Header
	// lines is nil for a FooterFormat.
	lines    *plain.Lines
	obstacle error
}

// stageFor leaves the plain objects to the cluster, and stages the others.
func (s Source) stageFor(ctx context.Context, env source.Env, at reachable, objects []source.Object, want source.Request) (source.Staged, error) {
	remote, reasons, err := s.findPlain(ctx, env.Cluster, at, objects, want)
	if err != nil {
		return source.Staged{}, err
	}
	for {
		staged, err := s.stage(ctx, env, at, objects, want, remote)
		notPlain, again := errors.AsType[stage.NotPlain](err)
		if !again {
			staged.Fallbacks = explain(reasons)
			direct := slices.DeleteFunc(slices.Clone(objects), func(o source.Object) bool { return reasons[o.Name] != "" })
			staged.Unchanged = func(ctx context.Context) error {
				return each(ctx, direct, func(ctx context.Context, o *source.Object) error { return at.check(ctx, *o) })
			}
			return staged, err
		}
		for name, why := range notPlain {
			reasons[name] = why
			delete(remote, name)
		}
	}
}

func each[T source.Object | candidate](ctx context.Context, items []T, work func(context.Context, *T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(downloads)
	for i := range items {
		group.Go(func() error { return work(ctx, &items[i]) })
	}
	return group.Wait()
}

// findPlain returns, by name, the inputs that stand for the plain objects, and why the others are not plain.
func (s Source) findPlain(ctx context.Context, cluster plain.Cluster, at reachable, objects []source.Object, want source.Request,
) (remote map[string]stage.Input, reasons stage.NotPlain, err error) {
	root, err := at.objects(ctx)
	if err != nil {
		return nil, nil, err
	}
	candidates := make([]candidate, len(objects))
	for i, o := range objects {
		candidates[i].Object = o
	}
	if err := each(ctx, candidates, func(ctx context.Context, c *candidate) error {
		c.obstacle = s.glance(ctx, at, root, c, stage.KnownOf(want))
		return ctx.Err()
	}); err != nil {
		return nil, nil, err
	}
	remote, reasons = map[string]stage.Input{}, stage.NotPlain{}
	var texts []candidate
	var lines []plain.Lines
	for _, c := range candidates {
		switch {
		case c.obstacle != nil:
			reasons[c.Name] = c.obstacle.Error()
		case c.lines == nil:
			remote[c.Name] = stage.RemoteParquet(c.Name, c.header)
		default:
			texts, lines = append(texts, c), append(lines, *c.lines)
		}
	}
	surveys, err := cluster.Survey(ctx, lines)
	for i, survey := range surveys {
		if c := texts[i]; survey.Obstacle != "" {
			reasons[c.Name] = survey.Obstacle
		} else {
			remote[c.Name] = stage.RemoteLines(c.Name, c.header, *c.lines, survey)
		}
	}
	return remote, reasons, err
}

var errNotForCluster = errors.New("the cluster does not read its format")

// glance reads only the ends of an object. An error says why it is not plain: staging it will find any true fault.
func (s Source) glance(ctx context.Context, at place, root store.Store, c *candidate, known stage.Known) error {
	if _, ok := s.Format.(SidecarFormat); ok {
		return errNotForCluster
	}
	if info, err := store.Stat(ctx, root, c.Name); err != nil {
		return err
	} else if info.Encoded {
		return store.ErrEncoded
	}
	o := &object{Object: c.Object, at: at, streams: true}
	file := &File{Name: o.Name, Limit: source.MaxUnpacked(o.Size), object: o}
	head, err := file.head(ctx)
	if err != nil {
		return err
	}
	lines, isLines := s.Format.(LineFormat)
	footer, hasFooter := s.Format.(FooterFormat)
	switch uri := store.URIOf(root, o.Name); {
	case isZstd(head) || isZip(head) || unsupported(head) != "" || isGzip(head) && !isLines:
		return errors.New("it must be unpacked")
	case isGzip(head) != strings.HasSuffix(o.Name, ".gz"):
		return errors.New("its name does not tell whether it is gzipped")
	case isLines:
		if isGzip(head) {
			file.packed = o.open
		}
		c.lines = &plain.Lines{URI: uri, Size: o.Size, Limit: file.Limit}
		c.lines.Dialect, c.header, err = lines.Dialect(ctx, file, known)
		return err
	case hasFooter:
		ending, err := store.OpenEnding(ctx, root, o.Name)
		if err == nil {
			c.header, err = footer.Footer(ending, ending.Size, uri)
		}
		return err
	default:
		return errNotForCluster
	}
}

func explain(reasons stage.NotPlain) []string {
	const most = 3
	var sentences []string
	for i, name := range slices.Sorted(maps.Keys(reasons)) {
		if i == most {
			return append(sentences, fmt.Sprintf("%d more files were read by Atlas, not by the cluster.", len(reasons)-most))
		}
		sentences = append(sentences, fmt.Sprintf("%s was read by Atlas, not by the cluster: %s.", name, reasons[name]))
	}
	return sentences
}

func (f *folder) objects(ctx context.Context) (store.Store, error) { return backend.Open(ctx, f.root) }

func (f *folder) check(ctx context.Context, o source.Object) error {
	now := o
	now.Generation = ""
	err := f.identify(ctx, &now, o)
	if errors.Is(err, fs.ErrNotExist) || err == nil && (now.Size != o.Size || now.Checksum != o.Checksum) {
		return changed(o.Name)
	}
	return err
}

func (b *bucket) objects(context.Context) (store.Store, error) { return b.store, nil }

func (b *bucket) check(ctx context.Context, o source.Object) error {
	_, err := b.stat(ctx, o)
	return err
}
