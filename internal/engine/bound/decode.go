package bound

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/atlas/atlas/internal/base/sqltext"
)

// Query returns a query whose one value is the statement's plan, for Decode.
func Query(statement string) string {
	return "SELECT json_serialize_plan(" + sqltext.Text(statement) + ", optimize := false, skip_null := true)"
}

// Decode returns the root of a plan. If DuckDB could not bind or print the statement, the error is its message.
// A constant that is not finite has a JSON string, such as "-Infinity" or "NaN", as its value.
func Decode(text string) (*Operator, error) {
	var result struct {
		Error   bool        `json:"error"`
		Message string      `json:"error_message"`
		Plans   []*Operator `json:"plans"`
	}
	if err := json.Unmarshal(quoteNonFinite([]byte(text)), &result); err != nil {
		return nil, fmt.Errorf("read DuckDB's plan: %w", err)
	}
	if result.Error {
		return nil, errors.New(result.Message)
	}
	if len(result.Plans) != 1 {
		return nil, fmt.Errorf("expected one statement, found %d", len(result.Plans))
	}
	return result.Plans[0], nil
}

var stringOrNonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?(?:Infinity|NaN|NAN|INF)`)

// quoteNonFinite makes strings of the numbers that DuckDB prints and JSON lacks.
func quoteNonFinite(text []byte) []byte {
	if json.Valid(text) {
		return text
	}
	return stringOrNonFinite.ReplaceAllFunc(text, func(token []byte) []byte {
		if token[0] == '"' {
			return token
		}
		return fmt.Appendf(nil, `"%s"`, token)
	})
}
