package geometry

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// datum is a geodetic datum whose systems Atlas knows by name.
type datum struct {
	name, frame, ellipsoid string
	flattening             float64
	srid                   int
	// spellings are those of EPSG and ESRI, as squeeze leaves them.
	spellings []string
	zones     []zones
}

// zones are UTM zones whose codes are base plus their number.
type zones struct {
	base, first, last int
	south             bool
}

const webMercator = 3857

var datums = []datum{
	{"WGS 84", "World Geodetic System 1984", "WGS 84", 298.257223563, wgs84, []string{"wgs84", "wgs1984", "wgs19843d"}, []zones{{32600, 1, 60, false}, {32700, 1, 60, true}}},
	{"ETRS89", "European Terrestrial Reference System 1989", "GRS 1980", 298.257222101, 4258, []string{"etrs89", "etrs1989"}, []zones{{25800, 28, 38, false}}},
	{"NAD83", "North American Datum 1983", "GRS 1980", 298.257222101, 4269, []string{"nad83", "nad1983", "northamerican1983"}, []zones{{26900, 1, 23, false}}},
}

// system is a reference system that Atlas can recognise and describe.
type system struct {
	datum
	// projection is "" for longitude and latitude.
	projection string
	// meridian, scale, easting and northing are the projection's parameters.
	meridian, scale, easting, northing float64
}

const pseudoMercator = "Pseudo-Mercator"

var systems = func() map[int]system {
	all := map[int]system{webMercator: {datum: datums[0], projection: pseudoMercator, scale: 1}}
	for _, d := range datums {
		all[d.srid] = system{datum: d}
		for _, z := range d.zones {
			for n := z.first; n <= z.last; n++ {
				s := system{datum: d, projection: "UTM zone " + strconv.Itoa(n) + "N", meridian: float64(6*n - 183), scale: 0.9996, easting: 500_000}
				if z.south {
					s.projection, s.northing = strings.TrimSuffix(s.projection, "N")+"S", 10_000_000
				}
				all[z.base+n] = s
			}
		}
	}
	return all
}()

func (s system) isNamed(squeezed string) bool {
	projections := []string{squeeze(s.projection)}
	if s.projection == pseudoMercator {
		projections = append(projections, "webmercatorauxiliarysphere", "webmercator")
	}
	return slices.ContainsFunc(s.spellings, func(spelling string) bool {
		rest, ok := strings.CutPrefix(strings.TrimPrefix(squeezed, "gcs"), spelling)
		return ok && slices.Contains(projections, rest)
	})
}

// agrees guards against a definition that was edited, say to feet, under its old name.
func (s system) agrees(root *clause) bool {
	unit := 1.0
	if s.projection == "" {
		unit = math.Pi / 180
	}
	want := map[string]float64{"centralmeridian": s.meridian, "scalefactor": s.scale, "falseeasting": s.easting, "falsenorthing": s.northing, "latitudeoforigin": 0}
	for _, c := range root.clauses {
		expected, checked := want[squeeze(c.arg(0))]
		if c.keyword == "UNIT" || c.keyword == "PRIMEM" {
			expected, checked = map[string]float64{"UNIT": unit}[c.keyword], true
		}
		if given, err := strconv.ParseFloat(c.arg(1), 64); checked && (err != nil || math.Abs(given-expected) > 1e-8) {
			return false
		}
	}
	return true
}

var (
	notAlphanumeric = regexp.MustCompile(`[^a-z0-9]+`)
	prjToken        = regexp.MustCompile(`"[^"]*"|[\[\]()]|[^\s,"\[\]()]+`)
)

func squeeze(name string) string { return notAlphanumeric.ReplaceAllString(strings.ToLower(name), "") }

// clause is KEYWORD[args, clauses] in the well-known text of a reference system.
type clause struct {
	keyword string
	args    []string
	clauses []*clause
}

func (c *clause) arg(i int) string {
	if i < len(c.args) {
		return c.args[i]
	}
	return ""
}

// parsePRJ returns the first clause, or nil if there is no whole one.
func parsePRJ(text string) *clause {
	open := []*clause{{}}
	for _, token := range prjToken.FindAllString(text, -1) {
		switch top := open[len(open)-1]; {
		case (token == "[" || token == "(") && len(top.args) > 0:
			c := &clause{keyword: strings.ToUpper(top.args[len(top.args)-1])}
			top.args, top.clauses, open = top.args[:len(top.args)-1], append(top.clauses, c), append(open, c)
		case (token == "]" || token == ")") && len(open) > 1:
			if open = open[:len(open)-1]; len(open) == 1 {
				return top
			}
		default:
			top.args = append(top.args, strings.Trim(token, `"`))
		}
	}
	return nil
}

// RecognisePRJ returns the EPSG code and the name of a reference system in well-known text, as a .prj file holds it.
// The code is 0 if it is not recognised, and the name is "" too if the text is no definition.
func RecognisePRJ(text string) (srid int, name string) {
	root := parsePRJ(text)
	if root != nil && slices.Contains([]string{"COMPD_CS", "COMPOUNDCRS"}, root.keyword) && len(root.clauses) > 0 {
		root = root.clauses[0] // the other is that of the heights
	}
	if root == nil {
		return 0, ""
	}
	name = root.arg(0)
	for _, c := range root.clauses {
		if code, err := strconv.ParseInt(c.arg(1), 10, 32); err == nil && code > 0 && (c.keyword == "AUTHORITY" || c.keyword == "ID") && strings.EqualFold(c.arg(0), "EPSG") {
			return int(code), name
		}
	}
	squeezed, projected := squeeze(name), strings.HasPrefix(root.keyword, "PROJ")
	for srid, s := range systems {
		if projected == (s.projection != "") && s.isNamed(squeezed) && s.agrees(root) {
			return srid, name
		}
	}
	return 0, name
}
