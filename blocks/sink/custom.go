package sink

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/records"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/secret"
	"github.com/atlas/atlas/internal/sink"
	"github.com/atlas/atlas/internal/sink/ledger"
)

// Custom hands a table's changes to Go code, at least once. Its position is kept in the lake.
type Custom struct {
	// Name identifies the sink among all the pipelines of a lake. Under a new name it starts again with every row.
	Name string
	// Secrets names the environment variables that Writer needs.
	Secrets []string
	Writer  Writer
}

// Writer delivers loads to another system.
type Writer interface {
	// Write returns nil once the whole load is stored for good. After an error, a panic or a crash, the next call
	// brings the same load again or one with Replace set, so applying a load twice must do no harm.
	Write(ctx context.Context, load Load) error
}

// Load is a table's net change since the last load. It is valid until Write returns.
type Load struct {
	// Table and Version name the state that the receiver has after the load.
	Table   string
	Version int64
	// Sequence grows with each new load, whatever happens to the table's versions.
	Sequence int64
	// Schema describes Upserts. A geometry is WKB, with the key "srid" in its field's metadata.
	Schema *arrow.Schema
	// Key names the columns that identify a row. NULL equals NULL in it. Without a key, Replace is set.
	Key []string
	// Replace means that Upserts are the whole table, and every other row must go.
	Replace bool
	// Deletes yields the key columns of removed rows, and Upserts whole rows that are new or changed.
	// No key comes twice. A record is valid for one turn of the loop, unless it is retained.
	Deletes, Upserts iter.Seq2[arrow.Record, error]
	// Secrets holds the values of Custom.Secrets.
	Secrets map[string]string
}

var (
	customNamePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)
	errStopped        = errors.New("the loop was left early")
)

// Replica implements Sink.
func (c Custom) Replica() sink.Sink { return declared{spec: c.spec, open: c.open} }

func (c Custom) spec() (sink.Spec, error) {
	if !customNamePattern.MatchString(c.Name) {
		return sink.Spec{}, fault.Usage.Errorf("sink.Custom.Name is %q, and must be made of letters, digits, _, . and -", c.Name)
	}
	if c.Writer == nil {
		return sink.Spec{}, fault.Usage.Errorf("sink.Custom %q has no Writer", c.Name)
	}
	for _, name := range c.Secrets {
		if err := checkSecretName("sink.Custom.Secrets", name); err != nil {
			return sink.Spec{}, err
		}
	}
	return sink.Spec{Name: "custom:" + c.Name, Secrets: slices.Clone(c.Secrets), WriteOnly: true, Exclusive: true}, nil
}

func (c Custom) open(_ context.Context, env sink.Env) (sink.Target, error) {
	secrets := map[string]string{}
	for _, name := range c.Secrets {
		if secrets[name] = env.Getenv(name); secrets[name] == "" {
			return nil, fault.Usage.Errorf("%s is not set, and the sink %q needs it", name, c.Name)
		}
	}
	masks := secret.Mask("[secret]", slices.Collect(maps.Values(secrets))...)
	return ledger.Target("custom:"+c.Name, env, func(ctx context.Context, load sink.Load, sequence int64) error {
		return masks.Hide(c.write(ctx, load, sequence, maps.Clone(secrets)))
	})
}

func (c Custom) write(ctx context.Context, load sink.Load, sequence int64, secrets map[string]string) (err error) {
	key, err := load.KeySchema()
	if err != nil {
		return err
	}
	// A writer that overlooks a failed read must not move the position past the rows that it missed.
	var unread error
	var once sync.Once
	stream := func(paths []string, s schema.Schema) iter.Seq2[arrow.Record, error] {
		return func(yield func(arrow.Record, error) bool) {
			err := records.Read(ctx, paths, s, func(rec arrow.Record) error {
				if !yield(rec, nil) {
					return errStopped
				}
				return nil
			})
			if err != nil && !errors.Is(err, errStopped) {
				once.Do(func() { unread = err })
				yield(nil, err)
			}
		}
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its Writer panicked: %v", cause)
		}
		if unread != nil {
			err = unread
		}
	}()
	if load.Replace {
		load.Deletes = nil
	}
	return c.Writer.Write(ctx, Load{
		Table: load.To.Table, Version: load.To.Version, Sequence: sequence, Schema: records.ArrowSchema(load.Schema),
		Key: key.Names(), Replace: load.Replace, Secrets: secrets,
		Deletes: stream(load.Deletes, key), Upserts: stream(load.Upserts, load.Schema),
	})
}
