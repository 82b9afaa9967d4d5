package duckdb

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/spatial"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

// A geometry's reference system is part of its type, which a function in Go neither sees nor sets. So users call macros. Those
// hand the names of their arguments' types to a function whose result st_setcrs needs when the statement is bound. A wrong system
// is then a mistake in the query, which `plan` finds. They also take WKB and WKT, as PostGIS does.

const setSystem = engine.SpatialPrefix + "set_system"

// inMacros spells the templates below: @ starts a registered function's name, G(a) is an argument as a geometry, and T(a) names its type.
// That is the type of a list of it, which is a constant even if the argument is a bare NULL.
var inMacros = strings.NewReplacer("st_setcrs(", setSystem+"(", "@", engine.SpatialPrefix, "G(a)", "CAST(a AS GEOMETRY)", "G(b)", "CAST(b AS GEOMETRY)", "T(a)", "typeof([a])", "T(b)", "typeof([b])")

// specialMacros are the overloads that do not follow from a function's signature.
var specialMacros = map[string][]string{
	"st_point":        {"(a, b, srid) AS st_setcrs(@st_point(a, b), @system(srid))"},
	"st_makeenvelope": {"(a, b, c, d, srid) AS st_setcrs(@st_makeenvelope(a, b, c, d), @system(srid))"},
	"st_geomfromtext": {"(a, srid) AS st_setcrs(@st_geomfromtext(a), @system(srid))"},
	"st_setsrid":      {"(a, srid) AS st_setcrs(G(a), @system(srid))"},
	"st_srid":         {"(a) AS CASE WHEN a IS NOT NULL THEN @srid(T(a)) END"},
	"st_transform":    {"(a, srid) AS " + once("st_setcrs(@transform(G(a), @srid(T(a)), srid), @transformed(T(a), srid))", "a")},
	"st_dump":         {"(a) AS list_transform(@dump(G(a)), lambda part: st_setcrs(st_geomfromwkb(part), @common(T(a), '')))"},
	"st_collect": {
		"(a) AS st_setcrs(@collect(list(G(a) ORDER BY st_aswkb(G(a)))), @common(typeof(min(a)), ''))",
		"(a, b) AS " + once("st_setcrs(CASE WHEN a IS NULL OR b IS NULL THEN coalesce(G(a), G(b)) ELSE @collect([G(a), G(b)]) END, @common(T(a), T(b)))", "a", "b"),
	},
	// Unlike a list, a histogram does not depend on the order of the rows.
	"st_union":  {"(a) AS st_setcrs(@union(map_keys(histogram(st_aswkb(G(a))))), @common(typeof(min(a)), ''))"},
	"st_extent": {"(a) AS st_setcrs(@extent(min(@st_xmin(G(a))), min(@st_ymin(G(a))), max(@st_xmax(G(a))), max(@st_ymax(G(a)))), @common(typeof(min(a)), ''))"},
}

var parameter = regexp.MustCompile(`\b[a-d]\b`)

// once makes a template mention each of its parameters once. DuckDB binds an argument anew at each mention, which for nested
// calls would take exponential time.
func once(template string, names ...string) string {
	fields := sqltext.Map(names, func(name string) string { return name + " := " + name })
	return "list_transform([struct_pack(" + sqltext.List(fields) + ")], lambda @given: " + parameter.ReplaceAllString(inMacros.Replace(template), "@given['$0']") + ")[1]"
}

// macro is the overload that calls a function.
func (f udf) macro() string {
	parameters, result := f.types()
	names, types := strings.Split("abcd", "")[:len(parameters)], []string{"''", "''"}
	values := slices.Clone(names)
	for i, name := range names {
		switch parameters[i] {
		case 'g':
			values[i], types[i] = "G("+name+")", "T("+name+")"
		case 'G':
			types[i] = "typeof(" + name + "[1])"
		case 'd':
			if result == 'g' && parameters[0] == 'g' {
				// Once it is in a struct, a quoted number is text.
				values[i] = "CAST(" + name + " AS DOUBLE)"
			}
		}
	}
	system := "@common(" + sqltext.List(types) + ")"
	if strings.HasSuffix(f.name, "_meters") {
		system = "@degrees(" + sqltext.List(types) + ")"
	}
	if result != 'g' && (strings.HasPrefix(parameters, "gg") || strings.HasSuffix(f.name, "_meters")) {
		values[0] = "st_setcrs(" + values[0] + ", " + system + ")"
	}
	body := "@" + f.name + "(" + sqltext.List(values) + ")"
	if result == 'g' && types[0] != "''" {
		body = once("st_setcrs("+body+", "+system+")", names...)
	}
	return "(" + sqltext.List(names) + ") AS " + body
}

// spatialMacros has the statement that defines each.
var spatialMacros = sync.OnceValue(func() map[string]string {
	overloads := map[string][]string{}
	for name, own := range specialMacros {
		overloads[name] = slices.Clone(own)
	}
	for _, f := range spatialFunctions() {
		if strings.HasPrefix(f.name, "st_") {
			overloads[f.name] = append(overloads[f.name], f.macro())
		}
	}
	statements := map[string]string{}
	for name, all := range overloads {
		statements[name] = "CREATE MACRO " + name + inMacros.Replace(sqltext.List(all))
	}
	return statements
})

var spatialName = regexp.MustCompile(`(?i)\bst_\w+`)

// defineMacros defines those that a user's statement may call. All of them would cost each session some milliseconds.
func (s *session) defineMacros(ctx context.Context, statement string) error {
	s.defining.Lock()
	defer s.defining.Unlock()
	var names, definitions []string
	for _, name := range spatialName.FindAllString(statement, -1) {
		name = strings.ToLower(name)
		if definition := spatialMacros()[name]; definition != "" && !slices.Contains(s.macros, name) && !slices.Contains(names, name) {
			names, definitions = append(names, name), append(definitions, definition)
		}
	}
	if names == nil {
		return nil
	}
	// DuckDB tries a new macro with arguments of no type, whose systems are no constants. So it is shown a stand-in.
	const setter = "CREATE OR REPLACE MACRO " + setSystem + "(shape, system) AS "
	err := s.exec(ctx, "BEGIN; "+setter+"shape; "+strings.Join(definitions, "; ")+"; "+setter+"st_setcrs(shape, system); COMMIT")
	if err == nil {
		s.macros = append(s.macros, names...)
	}
	return err
}

// sridOf returns 0 for a type that is no geometry, or has no system.
func sridOf(sqlType string) (int, error) {
	if !strings.HasPrefix(sqlType, "GEOMETRY(") {
		return 0, nil
	}
	f, err := schema.ParseField("geometry", strings.TrimSuffix(sqlType, "[]"))
	srid, _ := f.SRID()
	return srid, err
}

func systemName(srid int) string {
	if srid == 0 {
		return ""
	}
	return fmt.Sprint("EPSG:", srid)
}

// commonSRID lets a geometry without a system go with any other.
func commonSRID(a *arguments) (int, error) {
	first, firstErr := sridOf(a.text(0))
	second, secondErr := sridOf(a.text(1))
	if first != 0 && second != 0 && first != second {
		return 0, fmt.Errorf("one geometry has the SRID %d and the other %d: convert one with ST_Transform", first, second)
	}
	return max(first, second), errors.Join(firstErr, secondErr)
}

func systemFunctions() []udf {
	return []udf{
		{"srid", "s>n", func(a *arguments) (any, error) { return sridOf(a.text(0)) }},
		{"system", "i>s", func(a *arguments) (any, error) {
			if a.integer(0) < 0 || a.integer(0) > 999_999 {
				return nil, fmt.Errorf("%d is no SRID", a.integer(0))
			}
			return systemName(int(a.integer(0))), nil
		}},
		{"common", "ss>s", func(a *arguments) (any, error) {
			srid, err := commonSRID(a)
			return systemName(srid), err
		}},
		{"degrees", "ss>s", func(a *arguments) (any, error) {
			srid, err := commonSRID(a)
			if err == nil && srid != 0 && !spatial.InDegrees(srid) {
				err = fmt.Errorf("a function in meters takes longitudes and latitudes, and the geometry has the SRID %d: use ST_Transform(…, 4326)", srid)
			}
			return systemName(srid), err
		}},
		{"transformed", "si>s", func(a *arguments) (any, error) {
			from, err := sridOf(a.text(0))
			return systemName(int(a.integer(1))), errors.Join(err, spatial.CheckTransform(from, int(a.integer(1))))
		}},
	}
}

var (
	driverPreamble = strings.NewReplacer("database/sql/driver: API error: ", "", engine.SpatialPrefix+"st_", "st_")
	rewordings     = []struct {
		duckdb *regexp.Regexp
		users  string
	}{
		{regexp.MustCompile(`(?s)(Function with name "st_\w+") is not in the catalog, but it exists in the spatial extension\..*LOAD spatial;\s*`),
			"$1 is not one of Atlas's, which docs/spatial.md lists"},
		{regexp.MustCompile(`The "crs" argument in function "st_setcrs" must be a constant expression`),
			"an SRID must be a constant, such as 4326, since it is part of a geometry's type"},
		{regexp.MustCompile(`(?s)(Function "st_makeline" is a Macro Function|No function matches the given name and argument types 'st_makeline\(GEOMETRY(\([^)]*\))?\)').*`),
			"ST_MakeLine is no aggregate: write ST_MakeLine(list(g ORDER BY …))"},
		{regexp.MustCompile(`(?is)Type with name "?geography"? does not exist.*`),
			"there is no type geography: use a geometry and the functions in meters, such as ST_Distance_Meters"},
	}
)

// inUsersTerms words DuckDB's message about a spatial function as the user called it.
func inUsersTerms(message string) string {
	message = driverPreamble.Replace(message)
	for _, r := range rewordings {
		message = r.duckdb.ReplaceAllString(message, r.users)
	}
	return message
}
