package spark

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

// AdoptNative reads the tables as they are defined now.
func (s *session) AdoptNative(ctx context.Context, statement string) (string, error) {
	views := map[string]string{}
	query, err := replaceTables(statement, func(name string) (string, error) {
		table, ok := s.defined[name]
		if !ok || views[name] != "" {
			return views[name], nil
		}
		rows := "SELECT * FROM " + sqltext.Table(table)
		columns, err := s.Describe(ctx, rows)
		if err != nil {
			return "", err
		}
		q, err := s.translate(ctx, rows)
		if err != nil {
			return "", fmt.Errorf("table %s: %w", table, err)
		}
		names := sqltext.Map(columns, func(c engine.Column) string { return c.Name })
		views[name], err = s.view(ctx, sqlRelation(q.SQL(names)))
		return views[name], err
	})
	if err != nil {
		return "", err
	}
	// In brackets, a statement that would change something is not valid.
	query = "SELECT * FROM (" + query + "\n)"
	described, err := s.client.analyze(ctx, sqlRelation(query))
	if err != nil {
		return "", err
	}
	result, err := deltaType(described)
	if err != nil {
		return "", err
	}
	return s.native(ctx, query, result.Fields)
}

var (
	// token matches a comment, a string, a name or any other character of Spark SQL.
	token = regexp.MustCompile(`(?s)\s+|--[^\n]*|/\*.*?\*/|[rR]'[^']*'|[rR]"[^"]*"|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|` + "(?:`[^`]*`)+" + `|[\pL\pN_]+|.`)
	blank = regexp.MustCompile(`^(\s|--|/\*)`)
	word  = regexp.MustCompile("^[\\pL_`]")
	// afterTable are the words that can follow a table that has no alias.
	afterTable = strings.Fields("where group order having limit offset qualify window union intersect except minus join inner left right full cross " +
		"natural semi anti on using lateral pivot unpivot sort cluster distribute select")
	// afterFrom are the words that end a list of tables.
	afterFrom = strings.Fields("select where group order having limit qualify window sort cluster distribute view")
)

// replaceTables puts views in the place of tables, since a temporary view cannot be in a layer such as gold.
// view returns "" for a name that is not a table's. A final semicolon is dropped.
func replaceTables(statement string, view func(name string) (string, error)) (string, error) {
	tokens := token.FindAllString(statement, -1)
	var code []int
	for i, t := range tokens {
		if !blank.MatchString(t) {
			code = append(code, i)
		}
	}
	at := func(i int) string {
		if i < 0 || i >= len(code) {
			return ""
		}
		return strings.ToLower(tokens[code[i]])
	}
	if last := len(code) - 1; at(last) == ";" {
		tokens[code[last]] = ""
	}
	var with []string
	// inFrom says, for each open bracket, whether a comma there separates tables.
	inFrom := []bool{false}
	for i := range code {
		here := &inFrom[len(inFrom)-1]
		expected := at(i-1) == "join" || at(i-1) == "from" && at(i-2) != "distinct" || *here && (at(i-1) == "," || at(i-1) == "(")
		switch t := at(i); {
		case t == "(":
			inFrom = append(inFrom, expected)
		case t == ")" && len(inFrom) > 1:
			inFrom = inFrom[:len(inFrom)-1]
		case t == "from" && at(i-1) != "distinct" || slices.Contains(afterFrom, t):
			*here = t == "from"
		case !word.MatchString(t) || at(i-1) == ".":
		case at(i+1) != ".":
			// A table without a layer becomes a common table expression, which the statement's own may hide.
			if found, err := view(strings.Trim(t, "`")); err != nil {
				return "", err
			} else if definition := t + " AS (SELECT * FROM " + found + ")"; found != "" && !slices.Contains(with, definition) {
				with = append(with, definition)
			}
		case expected || at(i+3) == ".":
			found, err := view(strings.Trim(t, "`") + "." + strings.Trim(at(i+2), "`"))
			switch next := at(i + 3); {
			case err != nil:
				return "", err
			case found == "":
			case next == ".":
				tokens[code[i]], tokens[code[i+1]] = "", ""
			case word.MatchString(next) && !slices.Contains(afterTable, next):
				tokens[code[i]], tokens[code[i+1]], tokens[code[i+2]] = "", "", found
			default:
				tokens[code[i]], tokens[code[i+1]] = found, " AS "
			}
		}
	}
	query := strings.Join(tokens, "")
	if len(with) > 0 {
		query = fmt.Sprintf("WITH %s SELECT * FROM (%s\n)", sqltext.List(with), query)
	}
	return query, nil
}

var deltaKinds = map[string]schema.Kind{
	"boolean": schema.Boolean, "byte": schema.Byte, "short": schema.Short, "integer": schema.Integer, "long": schema.Long,
	"float": schema.Float, "double": schema.Double, "string": schema.String, "char": schema.String, "var_char": schema.String,
	"binary": schema.Binary, "date": schema.Date, "timestamp": schema.Timestamp, "timestamp_ntz": schema.TimestampNTZ,
}

// deltaType converts a DataType message.
func deltaType(m message) (schema.Type, error) {
	field := m.WhichOneof(m.Descriptor().Oneofs().ByName("kind"))
	if field == nil {
		return schema.Type{}, fmt.Errorf("a table cannot hold this type of Spark's: cast it")
	}
	switch kind, details := string(field.Name()), m.child(field.Name()); kind {
	case "decimal":
		return schema.DecimalOf(int(details.get("precision").Int()), int(details.get("scale").Int())), nil
	case "array":
		element, err := deltaType(details.child("element_type"))
		return schema.ArrayOf(element), err
	case "map":
		key, err := deltaType(details.child("key_type"))
		if err != nil {
			return schema.Type{}, err
		}
		value, err := deltaType(details.child("value_type"))
		return schema.MapOf(key, value), err
	case "struct":
		var fields schema.Schema
		for _, member := range details.children("fields") {
			name := member.get("name").String()
			t, err := deltaType(member.child("data_type"))
			if err != nil {
				return schema.Type{}, fmt.Errorf("column %q: %w", name, err)
			}
			if fields.Index(name) >= 0 {
				return schema.Type{}, fmt.Errorf("two columns are named %q: rename one with AS", name)
			}
			fields = append(fields, schema.Field{Name: name, Type: t})
		}
		return schema.StructOf(fields...), nil
	default:
		if deltaKinds[kind] == "" {
			return schema.Type{}, fmt.Errorf("a table cannot hold Spark's type %s: cast it", kind)
		}
		return schema.Of(deltaKinds[kind]), nil
	}
}
