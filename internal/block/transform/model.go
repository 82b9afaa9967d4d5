package transform

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/model"
)

// modelTask is a query from a file. Its errors say where in the file they are.
type modelTask struct {
	step.Task
	model model.Model
}

// NewModel returns the task of a .sql file.
func NewModel(ctx context.Context, parser engine.Parser, m model.Model) (step.Task, error) {
	task, err := NewSQL(ctx, parser, SQL{SQL: m.SQL, From: m.From, Into: m.Into, MaxLoss: m.MaxLoss, Incremental: m.Incremental})
	t := modelTask{task, m}
	if err == nil {
		err = task.Spec().Check()
	}
	return t, t.locate(fault.Usage.Wrap(err))
}

func (t modelTask) Run(ctx context.Context, env *step.Env) error {
	return t.locate(t.Task.Run(ctx, env))
}

func (t modelTask) Plan(ctx context.Context, env *step.Env, schemas map[string]schema.Schema) (step.Plan, error) {
	plan, err := t.Task.Plan(ctx, env, schemas)
	return plan, t.locate(err)
}

func (t modelTask) Spec() step.Spec {
	spec := t.Task.Spec()
	spec.File = t.model.File
	return spec
}

func (t modelTask) locate(err error) error {
	if err == nil {
		return nil
	}
	at, ok := errors.AsType[*engine.LineError](err)
	if !ok {
		return fmt.Errorf("%s: %w", t.model.File, err)
	}
	place := t.model.Lines[min(max(at.Line, 1), len(t.model.Lines))-1]
	if !strings.HasPrefix(place, t.model.File+":") {
		place += ", as called from " + t.model.File
	}
	return fault.Of(err).Errorf("%s: %s", place, at.Problem)
}
