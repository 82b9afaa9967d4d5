// Package postgres reads a table or a query's result from PostgreSQL, and follows a table through its log or a cursor.
package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/files"
	"github.com/atlas/atlas/internal/source/stage"
)

// Source is a source.Source and a source.Follower in PostgreSQL. List saves the whole result, since only its content
// can say whether it has changed, and Stage reads what was saved.
type Source struct {
	URLSecret, Table, Query string
	AllowRowSecurity        bool
	Log                     bool
	Cursor                  string
}

// Spec implements source.Source.
func (s Source) Spec() (source.Spec, error) {
	spec := source.Spec{Label: s.label(), Secrets: []string{s.URLSecret}, Database: true, Follows: s.Log || s.Cursor != "", Log: s.Log}
	switch {
	case s.URLSecret == "" || strings.ContainsAny(s.URLSecret, ":/= "):
		return spec, fault.Usage.Errorf("a PostgreSQL source needs URLSecret, the name of the environment variable that holds the URL")
	case (s.Table == "") == (s.Query == ""):
		return spec, fault.Usage.Errorf("a PostgreSQL source needs either Table or Query")
	case s.Log && s.Cursor != "":
		return spec, fault.Usage.Errorf("a PostgreSQL source cannot have both Log and Cursor")
	case spec.Follows && s.Query != "":
		return spec, fault.Usage.Errorf("Log and Cursor follow a Table: move the Query into a Transform")
	case spec.Follows && s.AllowRowSecurity:
		return spec, fault.Usage.Errorf("Log and Cursor cannot tell when a policy hides or shows a row: leave out AllowRowSecurity, and use a role with BYPASSRLS")
	case s.Query != "":
		spec.Definition = fmt.Sprintf("postgres query=%q", s.Query)
	case spec.Follows:
		spec.Definition = fmt.Sprintf("postgres table=%q log=%t cursor=%q", s.Table, s.Log, s.Cursor)
	default:
		spec.Definition = fmt.Sprintf("postgres table=%q", s.Table)
	}
	return spec, nil
}

func (s Source) label() string {
	switch {
	case s.Table != "":
		return "PostgreSQL table " + s.Table
	case s.Query != "":
		return "PostgreSQL query"
	default:
		return "the database in " + s.URLSecret
	}
}

// List implements source.Source.
func (s Source) List(ctx context.Context, env source.Env) ([]source.Object, error) {
	var o source.Object
	err := s.connect(env.Getenv, func(c *session) error {
		return c.read(ctx, env.Moment.Snapshot, func(ctx context.Context, conn *pgx.Conn) (err error) {
			query := s.Query
			if s.Table != "" {
				if err := conn.QueryRow(ctx, "SELECT 'SELECT * FROM ' || $1::text::regclass::text", s.Table).Scan(&query); err != nil {
					return err
				}
			}
			o, _, err = s.saveAll(ctx, conn, env.Scratch, query)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return []source.Object{o}, nil
}

// Stage implements source.Source.
func (s Source) Stage(ctx context.Context, env source.Env, objects []source.Object, want source.Request) (source.Staged, error) {
	var inputs []stage.Input
	for _, o := range objects {
		inputs = append(inputs, stage.Input{Name: o.Name, Open: func(context.Context) (stage.Rows, error) {
			return openRows(files.SpoolPath(env.Scratch, o))
		}})
	}
	return stage.Run(ctx, env.Scratch, inputs, want)
}
