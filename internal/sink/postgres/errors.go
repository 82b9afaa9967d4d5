package postgres

import (
	"errors"
	"fmt"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/pg"
	"github.com/atlas/atlas/internal/sink/positions"
)

// unfit reports whether the server refused a value or a row, as opposed to a statement.
func unfit(err error) bool {
	code := pg.Code(err)
	return strings.HasPrefix(code, "22") || strings.HasPrefix(code, "23") || code == "54000"
}

// remedy is a server's error whose remedy depends on the statement.
type remedy struct {
	error
	advice string
}

func (r remedy) Unwrap() error { return r.error }

// explain adds the server's detail, the class and the remedy. It goes by the server's routine where one code has
// several causes, since messages come in the server's language.
func explain(err error) error {
	refusal := pg.Refusal(err)
	if refusal.Code == "" || fault.Of(err) != fault.Failed {
		return err
	}
	if refusal.Detail != "" {
		err = fmt.Errorf("%w: %.500s", err, strings.TrimSuffix(refusal.Detail, "."))
	}
	if r, ok := errors.AsType[remedy](err); ok {
		return fmt.Errorf("%w: %s", err, r.advice)
	}
	switch code, routine := refusal.Code, refusal.Routine; {
	case code == "23505":
		return fault.Rejected.Errorf("%w: mend the rows or, if they only swap values, make the constraint DEFERRABLE", err)
	case code == "23503":
		return fault.Rejected.Errorf("%w: mend the rows or drop the foreign key; if Atlas loads the other table too, "+
			"which it does in a transaction of its own, run again once that is done", err)
	case routine == "ExecFindPartition":
		return fault.Rejected.Errorf("%w: create a partition for the row, or a default one", err)
	case unfit(err):
		return fault.Rejected.Errorf("%w: mend the rows upstream, or loosen the target's constraint", err)
	case code == "P0001":
		return fmt.Errorf("%w: a trigger refused the load (%.200s), so mend the rows or the trigger", err, refusal.Where)
	case code == "42501" && routine == "ExecWithCheckOptions":
		return fault.Rejected.Errorf("%w: replicate only the rows that the policy allows, or widen it", err)
	case code == "42501":
		return fmt.Errorf("%w: the role needs TEMPORARY on the database, and SELECT, INSERT, UPDATE and DELETE on the table and on %s; "+
			"to make or alter a table or its key's index, it must own the table and have CREATE on its schema", err, positions.Table)
	case routine == "CheckCmdReplicaIdentity":
		return fmt.Errorf("%w: give the table a replica identity that suits its publications", err)
	case code == "55000" && routine == "ExecCheckIndexConstraints":
		return fmt.Errorf("%w: make the key's own constraint NOT DEFERRABLE", err)
	case code == "428C9", code == "42P10" && routine == "CopyGetAttnums":
		return fmt.Errorf("%w: leave the column out in a Transform, or make it an ordinary one", err)
	default:
		return err
	}
}
