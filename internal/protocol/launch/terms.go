package launch

import (
	"regexp"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/location"
)

// The binary speaks of its own folders and commands. Its caller has other names for them.

var (
	commandHint = regexp.MustCompile(`"(lease break [a-z0-9_-]+|table drop [a-z0-9_.]+ --yes)"|\brun atlas (table optimize [a-z0-9_.]+)|` + "`(table history)`")
	secretHint  = regexp.MustCompile(`(\b\w+ is not set, and [^\n]*: )set it to |put it in the environment`)
	hints       = strings.NewReplacer("the command `table list`", "the function tables", "\nsee 'atlas ", "\nsee the output of exec for 'atlas ")
)

// places gives the trial lakes their names.
func (s *Session) places(text string) string {
	folder := regexp.MustCompile(regexp.QuoteMeta(s.config.Root+VolumesDir) + `/([a-z0-9][a-z0-9_-]*)/lake\b`)
	return folder.ReplaceAllString(text, location.Volume+"://$1")
}

// folderOf is the inverse of places, for one URI.
func (s *Session) folderOf(uri string) string {
	scheme, rest := location.Cut(uri)
	name, inside, _ := strings.Cut(rest, "/")
	if folder, ok := s.trial(scheme + "://" + name); ok {
		return strings.TrimSuffix(folder+"/"+inside, "/")
	}
	return uri
}

// terms puts a message in the caller's terms.
func (s *Session) terms(text string) string {
	text = hints.Replace(s.places(text))
	if s.config.SourceDir {
		source := regexp.MustCompile(`(^|[\s("'>])` + regexp.QuoteMeta(s.config.Root+SourceDir) + `\b`)
		text = source.ReplaceAllString(text, "${1}"+strings.ReplaceAll(s.sourceName(), "$", "$$"))
	}
	text = secretHint.ReplaceAllStringFunc(text, func(hint string) string {
		if start, ok := strings.CutSuffix(hint, "set it to "); ok {
			return start + "give it with with-secret, as "
		}
		return "give it with with-secret"
	})
	return commandHint.ReplaceAllStringFunc(text, func(hint string) string {
		words := strings.Fields(strings.Join(commandHint.FindStringSubmatch(hint)[1:], ""))
		return strings.Repeat("call ", strings.Count(hint, "run atlas")) + "exec --args=" + strings.Join(words, ",")
	})
}

func (s *Session) sourceName() string {
	if s.config.SourceName == "" {
		return "[source-dir]"
	}
	return s.config.SourceName
}

// printsRows reports whether a command's output holds users' data, which must stay as it is.
func printsRows(line Line) bool {
	return slices.Contains([]string{"sql", "diff", "step"}, line[0]) || line[0] == "table" && (slices.Contains(line, "read") || slices.Contains(line, "changes"))
}
