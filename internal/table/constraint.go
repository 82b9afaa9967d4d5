package table

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
)

// sparkToken matches a name in backticks, a text in either kind of quote, a word, a number, or an operator.
var sparkToken = regexp.MustCompile("`(?:[^`]|``)*`" + `|(?s)'(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.|"")*"` +
	`|\d+(?:\.\d*)?(?:[eE][-+]?\d+)?[\pL\d_]*|[\pL_][\pL\d_]*|<=>|<>|[<>!=]=|\|\||--|/\*|\S`)

var (
	sparkWord   = regexp.MustCompile(`^[\pL_]`)
	sparkNumber = regexp.MustCompile(`^(\d+(?:\.\d*)?(?:[eE][-+]?\d+)?)(?i:[LSYDF]|BD)?$`)
	sparkEscape = regexp.MustCompile(`(?s)\\.`)
)

// The operators and functions that mean to the engines what they mean to Spark, and the words that may come before a bracket.
var (
	sameOperators = setOf("( ) , . + - * / % < > = <= >= == != <> ||")
	sameFunctions = setOf("abs and between case cast ceil coalesce day decimal else floor greatest hour ifnull in isnan least length like " +
		"lower minute month not nullif or round sign then trim upper when year")
)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

func constraintsOf(snap *delta.Snapshot) ([]rule, error) {
	var rules []rule
	for _, c := range snap.Constraints() {
		condition, err := fromSpark(c.SQL)
		if err != nil {
			return nil, fmt.Errorf("the constraint %s (%s) is %w, because of %w; drop or reword it, or write to another table", c.Name, c.SQL, delta.ErrUnsupported, err)
		}
		rules = append(rules, rule{condition, fmt.Sprintf("breaks the constraint %s: %s", c.Name, c.SQL)})
	}
	return rules, nil
}

// fromSpark translates a constraint, which is stored in Spark's SQL. It refuses what could mean something else
// here, such as an index into an array, and so also keeps a table's metadata from running statements or reading files.
func fromSpark(expression string) (string, error) {
	tokens := sparkToken.FindAllString(expression, -1)
	depth := 0
	for i, token := range tokens {
		called := i+1 < len(tokens) && tokens[i+1] == "("
		word, member := strings.ToLower(token), i > 0 && tokens[i-1] == "."
		switch quote := token[:1]; {
		case called && (quote == "`" || sparkWord.MatchString(token)) && (!sameFunctions[word] || member):
			return "", fmt.Errorf("the function %s", token)
		case len(token) > 1 && quote == "`":
			tokens[i] = sqltext.Name(strings.ReplaceAll(token[1:len(token)-1], "``", "`"))
		case len(token) > 1 && (quote == "'" || quote == `"`):
			text, err := sparkText(token, i > 0 && strings.HasSuffix(strings.ToLower(tokens[i-1]), "like"))
			if err != nil {
				return "", err
			}
			tokens[i] = sqltext.Text(text)
		case token == "<=>":
			tokens[i] = "IS NOT DISTINCT FROM"
		case sparkNumber.MatchString(token):
			tokens[i] = sparkNumber.FindStringSubmatch(token)[1]
		case word == "select", word == "rlike", word == "regexp", word == "div",
			word == "from" && (i == 0 || !strings.EqualFold(tokens[i-1], "distinct")),
			!sameOperators[token] && !sparkWord.MatchString(token):
			return "", fmt.Errorf("%q", token)
		case token == "(":
			depth++
		case token == ")":
			if depth--; depth < 0 {
				return "", errors.New("a stray bracket")
			}
		}
	}
	return strings.Join(tokens, " "), nil
}

// sparkText returns the value of a quoted text. Spark's patterns treat a backslash as an escape, and the engines' do not.
func sparkText(token string, pattern bool) (text string, err error) {
	quote := token[:1]
	text = sparkEscape.ReplaceAllStringFunc(token[1:len(token)-1], func(escape string) string {
		at := strings.IndexByte(`\'"ntr`, escape[1])
		if at < 0 || pattern && at == 0 {
			err = fmt.Errorf("the escape %s", escape)
			return ""
		}
		// An escaped quote becomes a doubled one, to be undone with the others.
		return strings.ReplaceAll("\\'\"\n\t\r"[at:at+1], quote, quote+quote)
	})
	return strings.ReplaceAll(text, quote+quote, quote), err
}
