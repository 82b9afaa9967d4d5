// Package fault sorts errors into the few classes that callers treat differently.
// The class survives wrapping, and the trip between processes as an exit code.
package fault

import (
	"errors"
	"fmt"
)

// Class says who can mend an error.
type Class string

// The classes. Their names appear in JSON output and run records.
const (
	// Failed is every error without a class of its own.
	Failed Class = "failed"
	// Usage is a mistake in the command line or in the pipeline's code.
	Usage Class = "usage"
	// Rejected is data that did not get past a reader, a guard, a key or a check.
	Rejected Class = "rejected"
	// Busy means that another run of the pipeline is in progress.
	Busy Class = "busy"
	// Overtaken means that newer work was committed first.
	Overtaken Class = "overtaken"
)

type classified struct {
	class Class
	err   error
}

func (c *classified) Error() string { return c.err.Error() }
func (c *classified) Unwrap() error { return c.err }

// Wrap puts err in the class. It returns nil for nil.
func (c Class) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return &classified{class: c, err: err}
}

// Errorf formats an error of the class, as fmt.Errorf does.
func (c Class) Errorf(format string, args ...any) error {
	return c.Wrap(fmt.Errorf(format, args...))
}

// ExitCode is the process status for an error of the class.
func (c Class) ExitCode() int {
	switch c {
	case Usage:
		return 2
	case Rejected:
		return 3
	case Busy:
		return 4
	default:
		return 1
	}
}

// Of returns the outermost class in err's chain, or Failed.
func Of(err error) Class {
	if c, ok := errors.AsType[*classified](err); ok {
		return c.class
	}
	return Failed
}
