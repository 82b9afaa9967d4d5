package sink

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/sink"
	"github.com/atlas/atlas/internal/sink/positions"
	"github.com/atlas/atlas/internal/sink/postgres"
	"github.com/atlas/atlas/internal/sink/sqlite"
)

const (
	defaultURLSecret = "ATLAS_REPLICA_URL"
	urlForms         = "postgres://user:password@host/database or sqlite:PATH"
)

// Database is a table in PostgreSQL or SQLite. Each load is one transaction, applied exactly once.
type Database struct {
	// Table is "name" or "schema.name", in the letter case given. SQLite takes the whole as one name.
	Table string
	// URLSecret names the environment variable that holds postgres://... or sqlite:PATH. The default is
	// ATLAS_REPLICA_URL, and while that is unset a local lake uses the file replica.sqlite inside it.
	URLSecret string
	// AllowRowSecurity accepts that PostgreSQL's row-level security hides rows of the table from the role, which then
	// stay as they are. Without it, a table whose policies apply to the role is refused.
	AllowRowSecurity bool
}

// Replica implements Sink.
func (d Database) Replica() sink.Sink { return declared{spec: d.spec, open: d.open} }

func (d Database) secret() string { return cmp.Or(d.URLSecret, defaultURLSecret) }

// spec holds SQLite to PostgreSQL's rules, so that what runs on a laptop also runs in production.
func (d Database) spec() (sink.Spec, error) {
	if err := checkSecretName("sink.Database.URLSecret", d.secret()); err != nil {
		return sink.Spec{}, err
	}
	switch parts := strings.Split(d.Table, "."); {
	case location.HoldsURI(d.Table):
		return sink.Spec{}, fault.Usage.Errorf("sink.Database.Table takes a table's name: the URL belongs in %s", d.secret())
	case len(parts) > 2, slices.Contains(parts, ""), strings.ContainsFunc(d.Table, unicode.IsControl):
		return sink.Spec{}, fault.Usage.Errorf(`sink.Database.Table is %q, and must be "name" or "schema.name"`, d.Table)
	case slices.ContainsFunc(parts, func(part string) bool { return len(part) > postgres.MaxName }):
		return sink.Spec{}, fault.Usage.Errorf("sink.Database.Table %q is longer than PostgreSQL's %d bytes: shorten it", d.Table, postgres.MaxName)
	case strings.EqualFold(parts[len(parts)-1], positions.Table):
		return sink.Spec{}, fault.Usage.Errorf("sink.Database.Table cannot be %s, where Atlas keeps its positions", positions.Table)
	}
	name := "database:" + d.Table
	if d.secret() != defaultURLSecret {
		name += "@" + d.secret()
	}
	return sink.Spec{Name: name, Secrets: []string{d.secret()}}, nil
}

func (d Database) open(ctx context.Context, env sink.Env) (sink.Target, error) {
	url := strings.TrimSpace(env.Getenv(d.secret()))
	switch {
	case url == "" && d.secret() != defaultURLSecret:
		return nil, fault.Usage.Errorf("%s is not set, and the table %q needs it: set it to %s", d.secret(), d.Table, urlForms)
	case url == "" && !location.IsLocal(env.Lake):
		return nil, fault.Usage.Errorf("%s is not set, and the lake %s cannot hold a SQLite file for the table %q: set it to %s",
			d.secret(), env.Lake, d.Table, urlForms)
	case url == "":
		return d.openSQLite(filepath.Join(env.Lake, lake.DefaultReplica), env)
	case strings.HasPrefix(url, "sqlite:"):
		return d.openSQLite(strings.TrimPrefix(strings.TrimPrefix(url, "sqlite:"), "//"), env)
	case strings.HasPrefix(url, "postgres://"), strings.HasPrefix(url, "postgresql://"):
		schema, table, qualified := strings.Cut(d.Table, ".")
		if !qualified {
			schema, table = "", d.Table
		}
		return postgres.Open(ctx, d.secret(), url, postgres.Table{Schema: schema, Name: table, AllowRowSecurity: d.AllowRowSecurity})
	default:
		return nil, fault.Usage.Errorf("%s names no database that Atlas knows: set it to %s", d.secret(), urlForms)
	}
}

func (d Database) openSQLite(path string, env sink.Env) (sink.Target, error) {
	if path == "" || path == ":memory:" {
		return nil, fault.Usage.Errorf("%s must name a file, as in sqlite:replica.db", d.secret())
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := location.CheckLasting(env.Getenv, path); err != nil {
		return nil, fault.Usage.Errorf("the SQLite file that %s names %w: give it a postgres:// URL, or with a cache:// lake none", d.secret(), err)
	}
	return sqlite.Open(path, d.Table, location.Within(env.Lake, path)), nil
}
