package run

import (
	"github.com/atlas/atlas/internal/base/secret"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run/alert"
)

// shortestSecret is the length below which hiding a value would garble messages and protect nothing.
const shortestSecret = 4

// PublicError is an error in the form that leaves the process.
func (r *Runner) PublicError(err error) *schedule.Error {
	public := schedule.NewError(err)
	if public != nil {
		public.Message = r.Redact(public.Message)
	}
	return public
}

// redacted returns the error itself, unless it shows a secret.
func (r *Runner) redacted(err error) error { return r.masks().Hide(err) }

// Redact hides the values of secrets.
func (r *Runner) Redact(text string) string {
	if text == "" {
		return text
	}
	return r.masks().Text(text)
}

// masks stand for Spark's token and for every secret that the code names.
func (r *Runner) masks() secret.Masks {
	masks := secret.Masks{}
	add := func(name string) { masks.Add("["+name+"]", r.Getenv(name), shortestSecret) }
	add(schedule.TokenVariable)
	for _, p := range r.Graph.Pipelines {
		for _, n := range p.Blocks {
			for _, name := range n.Secrets {
				add(name)
			}
		}
	}
	for _, p := range r.Pipelines {
		for _, name := range alert.Secrets(p.Alerts) {
			add(name)
		}
	}
	return masks
}
