package run

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/protocol/schedule"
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

// redacted returns the error itself, unless it shows a secret.
func (r *Runner) redacted(err error) error {
	if err == nil || r.redact(err.Error()) == err.Error() {
		return err
	}
	return r.publicError(err).Err()
}

// redact hides Spark's token, the value of every secret that the code names, and the password in one, however they are spelled.
func (r *Runner) redact(text string) string {
	if text == "" {
		return text
	}
	names := map[string]string{}
	for _, form := range spellings(r.getenv(schedule.TokenVariable)) {
		names[form] = schedule.TokenVariable
	}
	for _, p := range r.graph.Pipelines {
		for _, n := range p.Blocks {
			for _, name := range n.Secrets {
				for _, form := range spellings(r.getenv(name)) {
					names[form] = name
				}
			}
		}
	}
	// The longest come first, so that a secret that starts with another is hidden whole.
	var pairs []string
	for _, form := range slices.SortedFunc(maps.Keys(names), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }) {
		pairs = append(pairs, form, "["+names[form]+"]")
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// passwordPatterns find a password as it is written in a URL, even a malformed one, or in a connection string.
var passwordPatterns = []*regexp.Regexp{
	regexp.MustCompile(`://[^:/]*:(.*)@`),
	regexp.MustCompile(`://[^:/]*:([^/]*)@`),
	regexp.MustCompile(`(?i)password\s*=\s*'((?:[^'\\]|\\.)*)'`),
	regexp.MustCompile(`(?i)password\s*=\s*([^'\s&][^\s&]*)`),
}

func spellings(secret string) []string {
	values := []string{secret, strings.TrimSpace(secret)}
	for _, pattern := range passwordPatterns {
		if match := pattern.FindStringSubmatch(secret); match != nil {
			inPath, _ := url.PathUnescape(match[1])
			inQuery, _ := url.QueryUnescape(match[1])
			values = append(values, match[1], inPath, inQuery)
		}
	}
	var forms []string
	for _, value := range values {
		if len(value) >= shortestSecret {
			quoted := strconv.Quote(value)
			forms = append(forms, value, quoted[1:len(quoted)-1], url.QueryEscape(value), url.PathEscape(value), url.User(value).String())
		}
	}
	return forms
}
