package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/pipeline"
)

// Table is a version of a table, with the number of its rows.
type Table struct {
	pipeline.Ref
	Rows int64 `json:"rows"`
}

// Table describes the table that a reference names. With a version below 0 it takes the latest, and without an ID any table of that name.
func (s *Session) Table(ctx context.Context, ref pipeline.Ref) (Table, error) {
	line := Line{"table", "show", "--json"}
	if ref.Version >= 0 {
		line = line.Text("version", strconv.FormatInt(ref.Version, 10))
	}
	t := Table{Ref: ref}
	exit, err := s.Command(ctx, Command{Line: line.Names(ref.Name)})
	if err = cmp.Or(err, exit.Err()); err == nil {
		err = json.Unmarshal([]byte(exit.Stdout), &t)
	}
	if err == nil && ref.ID != "" && ref.ID != t.ID {
		err = fmt.Errorf("%s has been replaced by another table since the reference to it was taken", ref.Name)
	}
	return t, err
}

// Export writes a reference's rows to a file, and returns the host's handle for a folder, and the file's name in that.
func (s *Session) Export(ctx context.Context, ref pipeline.Ref, format string) (files, name string, _ error) {
	if formats := []string{"parquet", "csv", "jsonl"}; !slices.Contains(formats, format) {
		return "", "", fault.Usage.Errorf("--format is %q, and must be one of %s", format, sqltext.List(formats))
	}
	t, err := s.Table(ctx, ref)
	if err != nil {
		return "", "", err
	}
	name = t.Name + "." + format
	query := fmt.Sprintf("FROM %s AT (VERSION => %d)", sqltext.Table(t.Name), t.Version)
	exit, err := s.Command(ctx, Command{Line: Line{"sql"}.Text("out", name).Names(query), Files: true})
	return exit.Files, name, cmp.Or(err, exit.Err())
}
