package runner

import (
	"net/url"
	"strings"

	"github.com/atlas/atlas/internal/schedule"
)

// shortestSecret is the length below which hiding a value would garble messages and protect nothing.
const shortestSecret = 4

// publicError is an error in the form that leaves the process.
func (r *Runner) publicError(err error) *schedule.Error {
	public := schedule.NewError(err)
	if public != nil {
		public.Message = r.redact(public.Message)
	}
	return public
}

// redact hides the value of every secret that the code names, and the password of one that is a URL.
func (r *Runner) redact(text string) string {
	if text == "" {
		return text
	}
	for _, p := range r.graph.Pipelines {
		for _, n := range p.Blocks {
			for _, name := range n.Secrets {
				for _, secret := range spellings(r.getenv(name)) {
					if len(secret) >= shortestSecret {
						text = strings.ReplaceAll(text, secret, "["+name+"]")
					}
				}
			}
		}
	}
	return text
}

func spellings(secret string) []string {
	forms := []string{secret}
	if u, err := url.Parse(secret); err == nil {
		password, _ := u.User.Password()
		forms = append(forms, password, url.QueryEscape(password), u.Query().Get("password"))
	}
	return forms
}
