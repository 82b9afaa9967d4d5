package columnar

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/secret"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/files"
	"github.com/atlas/atlas/internal/source/stage"
)

// Reader is a user's source of Arrow records. Package source documents it.
type Reader interface {
	Version(ctx context.Context, secrets map[string]string) (string, error)
	Read(ctx context.Context, secrets map[string]string, emit func(arrow.Record) error) error
}

// Custom is a source.Source that a Reader feeds.
type Custom struct {
	Name, Revision string
	Secrets        []string
	Reader         Reader
}

// Spec implements source.Source.
func (c Custom) Spec() (source.Spec, error) {
	if c.Name == "" || c.Reader == nil {
		return source.Spec{}, fault.Usage.Errorf("a custom source needs a Name and a Reader")
	}
	spec := source.Spec{Label: c.Name, Definition: fmt.Sprintf("custom name=%q", c.Name), Secrets: c.Secrets}
	if c.Revision != "" {
		spec.Definition += fmt.Sprintf(" revision=%q", c.Revision)
	}
	return spec, nil
}

// call runs the user's code. A panic becomes an error, and secrets are struck out of any error.
func (c Custom) call(env source.Env, fn func(secrets map[string]string) error) (err error) {
	if _, err := c.Spec(); err != nil {
		return err
	}
	secrets := map[string]string{}
	var hidden []string
	for _, name := range c.Secrets {
		secrets[name] = env.Getenv(name)
		hidden = append(hidden, secrets[name])
	}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
		if err != nil {
			err = secret.Mask("***", hidden...).Hide(fmt.Errorf("source %s: %w", c.Name, err))
		}
	}()
	return fn(secrets)
}

// List implements source.Source. Without a version it reads all the records, for their checksum.
func (c Custom) List(ctx context.Context, env source.Env) ([]source.Object, error) {
	var version string
	err := c.call(env, func(secrets map[string]string) (err error) {
		version, err = c.Reader.Version(ctx, secrets)
		return err
	})
	o := source.Object{Name: c.Name, Generation: version, Checksum: "version " + version}
	if err == nil && version == "" {
		o, err = c.spool(ctx, env)
	}
	if err != nil {
		return nil, err
	}
	return []source.Object{o}, nil
}

// spool saves the records as an Arrow stream, which is empty if there are none.
func (c Custom) spool(ctx context.Context, env source.Env) (source.Object, error) {
	return files.Spool(env.Scratch, c.Name, func(w io.Writer) error {
		return c.call(env, func(secrets map[string]string) error {
			var stream *ipc.Writer
			var first *arrow.Schema
			var failed error
			buffered := bufio.NewWriterSize(w, 1<<20)
			err := c.Reader.Read(ctx, secrets, func(rec arrow.Record) error {
				if stream == nil {
					first = rec.Schema()
					stream = ipc.NewWriter(buffered, ipc.WithSchema(first))
				}
				switch {
				case failed != nil:
				case !first.Equal(rec.Schema()):
					failed = errors.New("a record has another schema than the first")
				default:
					failed = errors.Join(ctx.Err(), stream.Write(rec))
				}
				return failed
			})
			if failed != nil { // even if the reader carried on
				return failed
			}
			if err == nil && stream != nil {
				err = errors.Join(stream.Close(), buffered.Flush())
			}
			return err
		})
	})
}

// Stage implements source.Source.
func (c Custom) Stage(ctx context.Context, env source.Env, objects []source.Object, want source.Request) (source.Staged, error) {
	var inputs []stage.Input
	for _, o := range objects {
		if o.Generation != "" {
			var err error
			if o, err = c.spool(ctx, env); err != nil {
				return source.Staged{}, err
			}
		}
		inputs = append(inputs, stage.Input{Name: c.Name, Open: func(context.Context) (stage.Rows, error) {
			return openStream(files.SpoolPath(env.Scratch, o), o)
		}})
	}
	return stage.Run(ctx, env.Scratch, inputs, want)
}

func openStream(path string, o source.Object) (stage.Rows, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if o.Size == 0 {
		return &rows{Closer: f, header: stage.Header{Sparse: true}, read: func() (arrow.Record, error) { return nil, io.EOF }}, nil
	}
	stream, err := ipc.NewReader(bufio.NewReaderSize(f, 1<<20))
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	r, _ := newRows(o.Name, stream.Schema().Fields(), nil)
	r.Closer, r.read = f, stream.Read
	return r, nil
}
