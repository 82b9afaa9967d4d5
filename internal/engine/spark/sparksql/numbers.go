package sparksql

import (
	"fmt"
	"regexp"

	"github.com/atlas/atlas/internal/base/schema"
)

var nonZero = regexp.MustCompile(`^-?[0.]*[1-9]`)

var numberForms = []form{
	{names: "+ add", takes: "nn", template: "$1 + $2"},
	{names: "+", takes: "n", template: "$1"},
	{names: "- subtract", takes: "nn", template: "$1 - $2"},
	// Spark rounds a decimal to 34 digits when it negates it.
	{names: "-", takes: "d", template: "0BD - $1"},
	{names: "-", takes: "h", template: "0BD - $1"},
	{names: "-", takes: "n", template: "-$1"},
	{names: "* multiply", takes: "nn", template: "$1 * $2"},
	// Spark refuses to divide by zero, where floating point has an answer.
	{names: "/ // divide", takes: "ff", build: func(t *translator, a []value, _ schema.Type) string {
		if a[1].literal != nil && nonZero.MatchString(*a[1].literal) {
			return t.fill("$1 / $2", a...)
		}
		return t.fill("CASE WHEN $2 = 0 THEN $1 * pow($2, -1) ELSE $1 / $2 END", a...)
	}},
	{names: "% mod", takes: "ff", template: "CASE WHEN $2 = 0 THEN $1 * double('nan') ELSE $1 % $2 END"},
	{names: "% mod", takes: "nn", template: "$1 % $2"},
	{names: "// divide", takes: "ii", template: "$1 div $2"},
	{names: "// divide", takes: "hh", template: "($1 - $1 % $2) / $2"},
	{names: "&", takes: "ii", template: "$1 & $2"},
	{names: "|", takes: "ii", template: "$1 | $2"},
	{names: "xor", takes: "ii", template: "$1 ^ $2"},
	{names: "~", takes: "i", template: "~$1"},
	{names: ">>", takes: "ii", template: "CASE WHEN $2 BETWEEN 0 AND 63 THEN shiftright(bigint($1), int($2)) ELSE $1 * 0 * $2 END"},
	{names: "<<", takes: "ii", template: "CASE WHEN $1 < 0 OR $2 < 0 THEN raise_error('Cannot left-shift a negative number, or by one') " +
		"WHEN $2 < 63 THEN $1 * shiftleft(1L, int($2)) ELSE $1 * $2 * 9223372036854775807L END"},
	{names: "bit_count", takes: "i", build: countBits},
	{names: "abs @", takes: "d", template: exactAbs},
	{names: "abs @", takes: "h", template: exactAbs},
	{names: "abs @", takes: "n", template: "abs($1)"},
	{names: "sign", takes: "n", template: "CASE WHEN isnan($1) OR $1 = 0 THEN 0 WHEN $1 > 0 THEN 1 WHEN $1 < 0 THEN -1 END"},
	// For floating point, Spark's floor and ceil give a BIGINT.
	{names: "floor", takes: "f", template: "if(rint($1) > $1, rint($1) - 1, rint($1))"},
	{names: "ceil ceiling", takes: "f", template: "-if(rint(-$1) > -$1, rint(-$1) - 1, rint(-$1))"},
	{names: "trunc", takes: "f", template: "if(abs(rint($1)) > abs($1), (abs(rint($1)) - 1) * signum($1), rint($1))"},
	{names: "floor", takes: "d", template: "floor($1)"},
	{names: "ceil ceiling", takes: "d", template: "ceil($1)"},
	{names: "trunc", takes: "n", template: "$1 - $1 % 1"},
	{names: "round", takes: "f", template: roundHalfAway},
	{names: "round", takes: "n", template: "round($1)"},
	{names: "round", takes: "ni", build: roundTo},
	{names: "sqrt", takes: "f", template: "sqrt($1)"},
	{names: "cbrt", takes: "f", template: "cbrt($1)"},
	{names: "exp", takes: "f", template: "exp($1)"},
	{names: "pow power ** ^", takes: "ff", template: "if($1 = 1 AND $2 IS NOT NULL OR $1 = -1 AND abs($2) = double('inf'), 1D, pow($1, $2))"},
	{names: "ln", takes: "f", template: logarithm("ln")},
	{names: "log log10", takes: "f", template: logarithm("log10")},
	{names: "log2", takes: "f", template: logarithm("log2")},
	{names: "sin", takes: "f", template: "sin($1)"},
	{names: "cos", takes: "f", template: "cos($1)"},
	{names: "tan", takes: "f", template: "tan($1)"},
	{names: "asin", takes: "f", template: "asin($1)"},
	{names: "acos", takes: "f", template: "acos($1)"},
	{names: "atan", takes: "f", template: "atan($1)"},
	// Spark takes -0.0 for 0.0 here.
	{names: "atan2", takes: "ff", template: "if(" + negative("$1") + ", -1, 1) * if($1 = 0 AND $2 = 0 AND " + negative("$2") + ", pi(), atan2(abs($1), $2))"},
	{names: "radians", takes: "f", template: "$1 * (pi() / 180)"},
	{names: "degrees", takes: "f", template: "$1 * (180 / pi())"},
	{names: "pi", template: "pi()"},
	{names: "signbit", takes: "f", template: negative("$1")},
	{names: "isnan", takes: "f", template: "$1 = double('nan')"},
	{names: "isinf", takes: "f", template: "abs($1) = double('inf')"},
	{names: "isfinite", takes: "f", template: "abs($1) < double('inf')"},
	{names: "random", build: func(t *translator, _ []value, _ schema.Type) string {
		t.unstable++
		return "rand()"
	}},
	{names: "greatest", takes: ".*", build: extreme("greatest")},
	{names: "least", takes: ".*", build: extreme("least")},
	{names: "error", takes: "s", build: func(_ *translator, a []value, returns schema.Type) string { return failure(a[0].sql, returns).sql }},
}

const exactAbs = "if($1 < 0, 0BD - $1, $1 - 0BD)"

// roundHalfAway rounds a double. Spark's round goes through a decimal, and loses the sign of zero.
const roundHalfAway = "if(abs($1 - rint($1)) = 0.5D, $1 + signum($1) / 2, rint($1))"

// negative is true for -0.0 too.
func negative(sql string) string { return "(" + sql + " < 0 OR pow(" + sql + ", -1) < 0)" }

// logarithm gives the answers of floating point where Spark gives NULL.
func logarithm(function string) string {
	return "CASE WHEN $1 = 0 THEN double('-inf') WHEN $1 < 0 THEN double('nan') ELSE " + function + "($1) END"
}

func roundTo(t *translator, a []value, _ schema.Type) string {
	digits, ok := a[1].integer()
	switch {
	case !ok || digits < -22 || digits > 22:
		panic(refusal("round to a number of digits that is not a constant from -22 to 22"))
	case !is(a[0].typ, "f"):
		return fmt.Sprintf("round(%s, %d)", a[0].sql, digits)
	}
	scale, back := fmt.Sprintf(" * 1E%dD", digits), fmt.Sprintf(" / 1E%dD", digits)
	if digits < 0 {
		scale, back = fmt.Sprintf(" / 1E%dD", -digits), fmt.Sprintf(" * 1E%dD", -digits)
	}
	return t.reuse(a[0].sql, func(x string) string {
		rounded := value{sql: "(" + t.fill(roundHalfAway, value{sql: "(" + x + scale + ")"}) + back + ")"}
		return t.fill("if(NOT (abs($1) < double('inf')), $2, $1)", rounded, value{sql: x})
	})
}

func extreme(function string) func(*translator, []value, schema.Type) string {
	return func(_ *translator, a []value, returns schema.Type) string {
		if returns.Nested() {
			panic(refusal("%s of nested values", function))
		}
		return function + "(" + texts(a) + ", NULL)"
	}
}

// countBits leaves out the bits that widening adds to a negative number.
func countBits(_ *translator, a []value, _ schema.Type) string {
	return fmt.Sprintf("bit_count(bigint(%s) & %dL)", a[0].sql, int64(^uint64(0)>>(64-integerBits[a[0].typ.Kind])))
}
