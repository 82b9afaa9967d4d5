package model

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const namePattern = `[A-Za-z_][A-Za-z0-9_]*`

var (
	validName = regexp.MustCompile(`^` + namePattern + `$`)
	bracketed = regexp.MustCompile(`^\s*\(\s*\$(` + namePattern + `)\s*\)`)
	// token matches what must be passed over whole: a comment to the line's end, a quoted text or name, or a word, which may have a
	// dollar sign inside. Its groups are the start of a comment, the start of a text between dollar quotes, and a reference.
	token = regexp.MustCompile(`(?s)^(?:--[^\n]*|[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|[\pL_][\pL\pN_$]*|(/\*)|(\$(?:` + namePattern + `)?\$)|(\$` + namePattern + `)|.)`)
)

// CheckName refuses what cannot follow a dollar sign.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf(`the name %q must be of letters, digits and "_", and not start with a digit`, name)
	}
	return nil
}

// text is SQL, with the place where each of its lines was written.
type text struct {
	sql   string
	lines []string
}

// expander fills in $name, a parameter or a macro's argument, and $name(…), a macro.
type expander struct {
	params map[string]string
	macros map[string]file
}

func (e expander) addMacro(f file) error {
	name := f.path[len(f.path)-1]
	var h macroHeader
	if err := f.decode(&h); err != nil {
		return err
	}
	for i, each := range append([]string{name}, h.Arguments...) {
		if err := CheckName(each); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
		if i > 0 && slices.Contains(h.Arguments[:i-1], each) {
			return fmt.Errorf("%s: the argument %s is listed twice", f.name, each)
		}
	}
	if other, taken := e.macros[name]; taken {
		return fmt.Errorf("%s and %s are both the macro $%s: rename one", other.name, f.name, name)
	}
	if _, taken := e.params[name]; taken {
		return fmt.Errorf("%s: $%s is a parameter too: rename one", f.name, name)
	}
	f.arguments = h.Arguments
	e.macros[name] = f
	return nil
}

// scan is a pass over one file.
type scan struct {
	expander
	file
	given map[string]text
	// calling names the macros that are being filled in.
	calling []string
	// offset and line say how far it is.
	offset, line int
}

// builder is a text in the making.
type builder struct {
	strings.Builder
	lines []string
}

func (b *builder) add(t text) {
	if b.Len() == 0 {
		b.lines = t.lines[:1:1]
	}
	b.WriteString(t.sql)
	b.lines = append(b.lines, t.lines[1:]...)
}

// text leaves out the white space at both ends, so that it has no bearing on a fingerprint.
func (b *builder) text() text {
	whole := b.String()
	sql := strings.TrimLeftFunc(whole, unicode.IsSpace)
	if sql == "" {
		return text{lines: []string{""}}
	}
	skipped := strings.Count(whole[:len(whole)-len(sql)], "\n")
	sql = strings.TrimRightFunc(sql, unicode.IsSpace)
	return text{sql, b.lines[skipped : skipped+1+strings.Count(sql, "\n")]}
}

func (e expander) expand(f file, arguments map[string]text, calling []string) (text, error) {
	s := &scan{expander: e, file: f, given: arguments, calling: calling, line: 1}
	t, _, err := s.until("")
	return t, err
}

// here is a piece of SQL that starts on the current line.
func (s *scan) here(sql string, linesAreTheFiles bool) text {
	t := text{sql: sql}
	for i := range 1 + strings.Count(sql, "\n") {
		if i > 0 && linesAreTheFiles {
			s.line++
		}
		t.lines = append(t.lines, fmt.Sprintf("%s:%d", s.name, s.line))
	}
	return t
}

// until reads on to one of the characters, outside any brackets, and returns that too. With none, it reads to the end.
func (s *scan) until(stops string) (text, string, error) {
	var out builder
	for depth := 0; s.offset < len(s.body); {
		start := s.offset
		piece, isReference := s.next()
		switch {
		case isReference:
			filled, err := s.fill(piece[1:], start)
			if err != nil {
				return text{}, "", err
			}
			if out.add(filled); out.Len() > maxSize {
				return text{}, "", s.errorAt(start, fmt.Sprintf("with its macros filled in, the query is larger than %d MiB", maxSize>>20))
			}
			continue
		case strings.EqualFold(piece, "IN"):
			// With brackets around it, a list would be the one item of another.
			if match := bracketed.FindStringSubmatch(s.body[s.offset:]); match != nil && strings.HasPrefix(s.params[match[1]], "[") && s.given[match[1]].sql == "" {
				out.add(s.here(piece+" "+s.params[match[1]], false))
				s.offset += len(match[0])
				piece = blank(match[0]) + " "
			}
		case len(piece) > 1:
		case depth == 0 && strings.Contains(stops, piece):
			return out.text(), piece, nil
		case strings.ContainsAny(piece, "([{"):
			depth++
		case strings.ContainsAny(piece, ")]}"):
			depth--
		case piece == ";" && len(s.calling) > 0 && strings.TrimSpace(s.body[s.offset:]) == "":
			continue
		}
		out.add(s.here(piece, true))
	}
	return out.text(), "", nil
}

// next passes one token. A comment or a text that has no end goes on to the file's, which the parser then refuses.
func (s *scan) next() (piece string, isReference bool) {
	rest := s.body[s.offset:]
	match := token.FindStringSubmatch(rest)
	end := len(match[0])
	if quote := match[2]; quote != "" {
		if at := strings.Index(rest[end:], quote); at >= 0 {
			end += at + len(quote)
		} else {
			end = len(rest)
		}
	}
	// Comments nest.
	for depth := len(match[1]) / len("/*"); depth > 0 && end < len(rest); end++ {
		if strings.HasPrefix(rest[end:], "/*") {
			depth, end = depth+1, end+1
		} else if strings.HasPrefix(rest[end:], "*/") {
			depth, end = depth-1, end+1
		}
	}
	s.offset += end
	return rest[:end], match[3] != ""
}

// fill returns what a reference that starts at an offset stands for.
func (s *scan) fill(name string, start int) (text, error) {
	if argument, ok := s.given[name]; ok {
		return argument, nil
	}
	if value, ok := s.params[name]; ok {
		return s.here(value, false), nil
	}
	macro, ok := s.macros[name]
	if !ok {
		return text{}, s.errorAt(start, fmt.Sprintf("$%[1]s is neither a parameter nor a macro: add it to Params, or write %[2]s/%[1]s.sql", name, macroFolder))
	}
	if slices.Contains(s.calling, name) {
		return text{}, s.errorAt(start, fmt.Sprintf("the macro $%s calls itself", name))
	}
	given, err := s.callArguments(start)
	if err != nil {
		return text{}, err
	}
	if len(given) != len(macro.arguments) {
		return text{}, s.errorAt(start, fmt.Sprintf("the macro is $%s(%s), and this call gives it %d arguments", name, strings.Join(macro.arguments, ", "), len(given)))
	}
	arguments := map[string]text{}
	for i, name := range macro.arguments {
		arguments[name] = s.enclosed(given[i])
	}
	body, err := s.expand(macro, arguments, append(slices.Clone(s.calling), name))
	if err == nil && body.sql == "" {
		err = fmt.Errorf("%s: the macro is empty", macro.name)
	}
	return s.parenthesized(body), err
}

// callArguments reads the brackets after a macro's name. A macro without arguments can do without them.
func (s *scan) callArguments(start int) (given []text, _ error) {
	rest := strings.TrimLeft(s.body[s.offset:], " \t")
	if !strings.HasPrefix(rest, "(") {
		return nil, nil
	}
	s.offset = len(s.body) - len(rest) + 1
	for {
		argument, stop, err := s.until(",)")
		switch {
		case err != nil:
			return nil, err
		case stop == "":
			return nil, s.errorAt(start, "the call has no closing bracket")
		case argument.sql == "" && stop == ")" && given == nil:
			return nil, nil
		case argument.sql == "":
			return nil, s.errorAt(start, "an argument of the call is empty")
		}
		if given = append(given, argument); stop == ")" {
			return given, nil
		}
	}
}

// plainName matches a column or a table, which must not stand in brackets everywhere.
var plainName = regexp.MustCompile(`^(?:[\pL_][\pL\pN_]*|"[^"]*")(?:\.(?:[\pL_][\pL\pN_]*|"[^"]*"))*$`)

// enclosed keeps an argument together, whatever operators stand around it.
func (s *scan) enclosed(argument text) text {
	isList := strings.HasPrefix(argument.sql, "[") && strings.Index(argument.sql, "]") == len(argument.sql)-1
	if plainName.MatchString(argument.sql) || isList || slices.Contains(slices.Collect(maps.Values(s.params)), argument.sql) {
		return argument
	}
	return s.parenthesized(argument)
}

// parenthesized closes the brackets on a line of their own, since the text may end in a comment. What follows is the caller's again.
func (s *scan) parenthesized(t text) text {
	return text{"(" + t.sql + "\n)", slices.Concat(t.lines, s.here("", false).lines)}
}
