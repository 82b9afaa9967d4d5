// Package secret hides the values of secrets in text and in errors.
package secret

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
)

// Masks maps each spelling of some secrets to the text that takes its place.
type Masks map[string]string

// Mask gives the values one mask, however short they are.
func Mask(mask string, values ...string) Masks {
	m := Masks{}
	for _, value := range values {
		m.Add(mask, value, 1)
	}
	return m
}

// passwordPatterns find a password as it is written in a URL, even a malformed one, or in a connection string.
var passwordPatterns = []*regexp.Regexp{
	regexp.MustCompile(`://[^:/]*:(.*)@`),
	regexp.MustCompile(`://[^:/]*:([^/]*)@`),
	regexp.MustCompile(`//[^:/]*:([^/?#]*)@`),
	regexp.MustCompile(`(?i)password\s*=\s*'((?:[^'\\]|\\.)*)'`),
	regexp.MustCompile(`(?i)password\s*=\s*([^'\s&][^\s&]*)`),
}

// Add masks a secret and the password in it, also where they are quoted or escaped as in a URL.
// It leaves out whichever of them has fewer bytes than shortest, which must be positive.
func (m Masks) Add(mask, secret string, shortest int) {
	values := []string{secret, strings.TrimSpace(secret)}
	for _, pattern := range passwordPatterns {
		if match := pattern.FindStringSubmatch(secret); match != nil {
			inPath, _ := url.PathUnescape(match[1])
			inQuery, _ := url.QueryUnescape(match[1])
			values = append(values, match[1], inPath, inQuery)
		}
	}
	for _, value := range values {
		if len(value) >= shortest {
			quoted := strconv.Quote(value)
			for _, form := range []string{value, quoted[1 : len(quoted)-1], url.QueryEscape(value), url.PathEscape(value), url.User(value).String()} {
				m[form] = mask
			}
		}
	}
}

// Text hides the secrets. The longest come first, so that one that starts with another is hidden whole.
func (m Masks) Text(text string) string {
	var pairs []string
	for _, form := range slices.SortedFunc(maps.Keys(m), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, form, m[form])
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// Hide returns the error itself, unless it shows a secret. Then only its class is kept, since its causes show it too.
func (m Masks) Hide(err error) error {
	if err != nil {
		if text := m.Text(err.Error()); text != err.Error() {
			return fault.Of(err).Wrap(errors.New(text))
		}
	}
	return err
}
