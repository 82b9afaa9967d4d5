package spark

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	arrays "github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/spark/sparksql"
	"github.com/atlas/atlas/internal/store"
)

type session struct {
	engine.Dialect
	shadow  engine.Session
	client  *client
	scratch store.Store
	open    func(ctx context.Context, uri string) (store.Store, error)

	names int
	// sources has what each table of the shadow stands for.
	sources map[string]*source
	// defined has the tables that users' SQL can read, by their names in lower case.
	defined map[string]string
	masks   map[*roaring64.Bitmap]*mask
	// spilled is set once scratch may hold a file.
	spilled bool
}

func (s *session) Traits() engine.Traits { return engine.Traits{Remote: true, Lines: s} }

func (s *session) newName() string {
	s.names++
	return fmt.Sprintf("%s%d", schema.Reserved, s.names)
}

func (s *session) Define(ctx context.Context, table, query string) error {
	if err := s.shadow.Define(ctx, table, query); err != nil {
		return err
	}
	s.defined[strings.ToLower(table)] = table
	return nil
}

func (s *session) SetClock(ctx context.Context, now time.Time) error {
	return s.shadow.SetClock(ctx, now)
}

func (s *session) Adopt(ctx context.Context, statement string) (string, error) {
	return s.shadow.Adopt(ctx, statement)
}

func (s *session) Describe(ctx context.Context, query string) ([]engine.Column, error) {
	return s.shadow.Describe(ctx, query)
}

func (s *session) translate(ctx context.Context, query string) (*sparksql.Query, error) {
	return sparksql.Translate(ctx, s.shadow, catalog{session: s}, query)
}

// Check translates the query, and has Spark analyse it over tables without rows.
func (s *session) Check(ctx context.Context, query string) error {
	q, err := sparksql.Translate(ctx, s.shadow, catalog{session: s, dry: true}, query)
	if err == nil {
		_, err = s.client.analyze(ctx, sqlRelation(q.SQL(positional(len(q.Types())))))
	}
	// The query is valid and names no file, so an error with one of Spark's [CLASSES] is a limit of Spark's.
	if said, ok := errors.AsType[queryError](err); ok && strings.HasPrefix(string(said), "[") {
		return refused(string(said))
	}
	return err
}

func (s *session) Materialize(ctx context.Context, query string) (engine.Relation, error) {
	q, err := s.translate(ctx, query)
	if err != nil {
		return engine.Relation{}, err
	}
	evaluated, rows, err := s.evaluate(ctx, q)
	if err != nil {
		return engine.Relation{}, err
	}
	standIn, err := s.register(ctx, "SELECT * FROM (\n"+query+"\n) AS t LIMIT 0", evaluated)
	return engine.Relation{SQL: standIn, Rows: rows}, err
}

func (s *session) Query(ctx context.Context, query string, row func([]*string) error) error {
	q, err := s.translate(ctx, "SELECT CAST(COLUMNS(*) AS VARCHAR) FROM ("+query+") AS t")
	if err != nil {
		return err
	}
	return s.rows(ctx, q.SQL(positional(len(q.Types()))), row)
}

// rows streams the result of Spark SQL. Columns that are not strings are spelled as Arrow spells them.
func (s *session) rows(ctx context.Context, sparkSQL string, each func([]*string) error) error {
	return s.client.execute(ctx, `{"root": `+sqlRelation(sparkSQL)+`}`, func(response message) error {
		data := response.child("arrow_batch").get("data").Bytes()
		if len(data) == 0 {
			return nil
		}
		batches, err := ipc.NewReader(bytes.NewReader(data))
		if err != nil {
			return err
		}
		defer batches.Release()
		for batches.Next() {
			batch := batches.Record()
			for i := range int(batch.NumRows()) {
				row := make([]*string, batch.NumCols())
				for j, column := range batch.Columns() {
					if _, untyped := column.(*arrays.Null); !untyped && column.IsValid(i) {
						row[j] = new(strings.Clone(column.ValueStr(i)))
					}
				}
				if err := each(row); err != nil {
					return err
				}
			}
		}
		return batches.Err()
	})
}

func (s *session) Close() error {
	s.client.close()
	var err error
	if s.spilled {
		err = store.RemoveFolder(context.Background(), s.scratch, scratchFolder)
	}
	return errors.Join(err, s.shadow.Close())
}

// positional names columns c0, c1... so that no user's name reaches Spark.
func positional(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("c%d", i)
	}
	return names
}

func typesOf(columns schema.Schema) []schema.Type {
	return sqltext.Map(columns, func(f schema.Field) schema.Type { return f.Type })
}
