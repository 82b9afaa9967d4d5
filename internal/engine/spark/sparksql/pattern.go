package sparksql

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
)

// like doubles backslashes, which in DuckDB escape nothing.
const like = `$1 LIKE replace($2, '\\', '\\\\')`

var (
	likeAnyCase = strings.NewReplacer("$1", lowerCase, "$2", strings.ReplaceAll(lowerCase, "$1", "$2")).Replace(like)
	// replacementPart is an escape or a special character in a replacement.
	replacementPart = regexp.MustCompile(`(?s)\\.?|\$`)
)

var patternForms = []form{
	{names: "~~", takes: "ss", template: like},
	{names: "!~~", takes: "ss", template: "NOT (" + like + ")"},
	{names: "~~*", takes: "ss", template: likeAnyCase},
	{names: "!~~*", takes: "ss", template: "NOT (" + likeAnyCase + ")"},
	{names: "like_escape", takes: "sss", build: func(_ *translator, a []value, _ schema.Type) string {
		return fmt.Sprintf("%s LIKE %s ESCAPE %s", a[0].sql, a[1].sql, Text(a[2].constant("an ESCAPE")))
	}},
	{names: "regexp_matches", takes: "sss*", build: func(_ *translator, a []value, _ schema.Type) string {
		return a[0].sql + " RLIKE " + Text(javaPattern(parsePattern(a[1], a[2:])))
	}},
	{names: "regexp_full_match", takes: "sss*", build: func(_ *translator, a []value, _ schema.Type) string {
		return a[0].sql + " RLIKE " + whole(javaPattern(parsePattern(a[1], a[2:])))
	}},
	{names: "regexp_extract", takes: "ssi*", build: func(_ *translator, a []value, _ schema.Type) string {
		var group int64
		if len(a) > 2 {
			group = count(a[2], 0, "regexp_extract")
		}
		return fmt.Sprintf("regexp_extract(%s, %s, %d)", a[0].sql, Text(javaPattern(located(parsePattern(a[1], nil)))), group)
	}},
	{names: "regexp_replace", takes: "ssss*", build: replacePattern},
}

// parsePattern reads a pattern of RE2, whose syntax Go shares.
func parsePattern(pattern value, options []value) *syntax.Regexp {
	flags := syntax.Perl
	for _, o := range options {
		for _, letter := range o.constant("a regular expression's options") {
			switch letter {
			case 'i':
				flags |= syntax.FoldCase
			case 'c':
				flags &^= syntax.FoldCase
			case 's':
				flags |= syntax.DotNL
			case 'g':
			default:
				panic(refusal("the option %q of a regular expression", letter))
			}
		}
	}
	parsed, err := syntax.Parse(pattern.constant("a regular expression"), flags)
	if err != nil {
		panic(refusal("the regular expression %s", pattern.sql))
	}
	return parsed
}

// located refuses a pattern for which the two engines agree on whether it matches, but not on where.
func located(re *syntax.Regexp) *syntax.Regexp {
	for _, sub := range re.Sub {
		if repeats := re.Op == syntax.OpStar || re.Op == syntax.OpPlus || re.Op == syntax.OpRepeat; repeats && mayBeEmpty(sub) {
			panic(refusal("a regular expression that repeats what may be empty"))
		}
		located(sub)
	}
	return re
}

func mayBeEmpty(re *syntax.Regexp) bool {
	empty := 0
	for _, sub := range re.Sub {
		if mayBeEmpty(sub) {
			empty++
		}
	}
	switch re.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL, syntax.OpNoMatch:
		return false
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		return empty == len(re.Sub)
	case syntax.OpAlternate:
		return empty > 0
	case syntax.OpRepeat:
		return re.Min == 0 || empty > 0
	default:
		return true
	}
}

const wordCharacter = `[0-9A-Za-z_]`

var javaAtoms = map[syntax.Op]string{
	syntax.OpNoMatch: `(?!)`, syntax.OpEmptyMatch: `(?:)`, syntax.OpAnyCharNotNL: `[^\n]`, syntax.OpAnyChar: `(?s:.)`,
	syntax.OpBeginLine: `(?<![^\n])`, syntax.OpEndLine: `(?![^\n])`, syntax.OpBeginText: `\A`, syntax.OpEndText: `\z`,
	syntax.OpWordBoundary: strings.ReplaceAll(`(?:(?<=W)(?!W)|(?<!W)(?=W))`, "W", wordCharacter),
}

// javaPattern spells out every class and anchor, since Java gives the short forms other meanings.
func javaPattern(re *syntax.Regexp) string {
	subs := sqltext.Map(re.Sub, javaPattern)
	lazy := either(re.Flags&syntax.NonGreedy != 0, "?", "")
	var text strings.Builder
	switch re.Op {
	case syntax.OpLiteral:
		for _, r := range re.Rune {
			fmt.Fprintf(&text, `[\x{%X}`, r)
			for other := unicode.SimpleFold(r); re.Flags&syntax.FoldCase != 0 && other != r; other = unicode.SimpleFold(other) {
				fmt.Fprintf(&text, `\x{%X}`, other)
			}
			text.WriteByte(']')
		}
		return text.String()
	case syntax.OpCharClass:
		for i := 0; i < len(re.Rune); i += 2 {
			fmt.Fprintf(&text, `\x{%X}-\x{%X}`, re.Rune[i], re.Rune[i+1])
		}
		return either(len(re.Rune) == 0, javaAtoms[syntax.OpNoMatch], "["+text.String()+"]")
	case syntax.OpCapture:
		return "(" + subs[0] + ")"
	case syntax.OpConcat:
		return strings.Join(subs, "")
	case syntax.OpAlternate:
		return "(?:" + strings.Join(subs, "|") + ")"
	case syntax.OpStar:
		return "(?:" + subs[0] + ")*" + lazy
	case syntax.OpPlus:
		return "(?:" + subs[0] + ")+" + lazy
	case syntax.OpQuest:
		return "(?:" + subs[0] + ")?" + lazy
	case syntax.OpRepeat:
		return fmt.Sprintf("(?:%s){%d,%s}%s", subs[0], re.Min, either(re.Max < 0, "", fmt.Sprint(re.Max)), lazy)
	}
	if atom, ok := javaAtoms[re.Op]; ok {
		return atom
	}
	panic(refusal("%s in a regular expression", re))
}

// replacePattern replaces the first match, or with the option g every one, which is all that Spark does by itself.
func replacePattern(_ *translator, a []value, _ schema.Type) string {
	re := located(parsePattern(a[1], a[3:]))
	pattern, groups := "("+javaPattern(re)+")", 1
	first := len(a) < 4 || !strings.Contains(*a[3].literal, "g")
	if first {
		pattern, groups = `\A((?s:.)*?)`+pattern, 2
	} else if mayBeEmpty(re) {
		panic(refusal("replacing every match of a regular expression that may be empty"))
	}
	// Java would take a digit after a group's number for part of it.
	text := a[2].constant("a replacement")
	replacement, at := either(first, "$1", ""), 0
	plain := func(text string) string {
		return either(text != "" && text[0] >= '0' && text[0] <= '9', `\`, "") + text
	}
	for _, found := range replacementPart.FindAllStringIndex(text, -1) {
		replacement += plain(text[at:found[0]])
		switch part := text[found[0]:found[1]]; {
		case part == `$`:
			replacement += `\$`
		case part == `\\`:
			replacement += part
		case len(part) == 2 && part[1] >= '0' && int(part[1]-'0') <= min(re.MaxCap(), 9):
			replacement += fmt.Sprint("$", int(part[1]-'0')+groups)
		default:
			panic(refusal("%s in a replacement", part))
		}
		at = found[1]
	}
	return fmt.Sprintf("regexp_replace(%s, %s, %s)", a[0].sql, Text(pattern), Text(replacement+plain(text[at:])))
}
