package secret_test

import (
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/secret"
)

func TestEverySpellingIsHidden(t *testing.T) {
	for value, shown := range map[string][]string{
		"a b/c":                         {"a b/c", "a+b%2Fc", "a%20b%2Fc"},
		" tab\t\"q\"\n":                 {"tab\t\"q\"", `tab\t\"q\"`},
		"x":                             {"x"},
		"postgres://u:p%40ss@h/db":      {"p@ss", "p%40ss", "postgres://u:p%40ss@h/db"},
		"postgres://u:p/s@s@h/db":       {"p/s@s"},
		"https://u:pw@h?to=a@b":         {"pw"},
		"//u:pw@h":                      {"pw"},
		"host=h password='a b' user=u":  {"a b"},
		"postgres://h/db?password=a+b&": {"a+b", "a b"},
	} {
		for _, text := range shown {
			assert.Equal(t, "<*>", secret.Mask("*", value, "").Text("<"+text+">"), "%q in %q", text, value)
		}
	}
}

func TestTheLongerSecretIsHiddenWholeAndShortOnesMayStay(t *testing.T) {
	masks := secret.Masks{}
	masks.Add("[A]", "token", 4)
	masks.Add("[B]", "token-two", 4)
	masks.Add("[C]", "db://u:to@h", 4)
	assert.Equal(t, "[B] to [A] [C]", masks.Text("token-two to token db://u:to@h"))
}

func TestAnErrorKeepsItsClassAndNoCauseThatShowsTheSecret(t *testing.T) {
	masks := secret.Mask("*", "hunter2")
	assert.NoError(t, masks.Hide(nil))
	assert.Same(t, io.EOF, masks.Hide(io.EOF))
	hidden := masks.Hide(fault.Rejected.Errorf("bad %w", errors.New("hunter2")))
	assert.Equal(t, fault.Rejected, fault.Of(hidden))
	for err := hidden; err != nil; err = errors.Unwrap(err) {
		assert.EqualError(t, err, "bad *")
	}
}
