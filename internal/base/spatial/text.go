package spatial

import (
	"errors"
	"regexp"
	"strings"

	"github.com/peterstace/simplefeatures/geom"
)

var (
	sridPrefix    = regexp.MustCompile(`(?i)^\s*SRID=\d+\s*;`)
	typeAndTag    = regexp.MustCompile(`(?i)(POINT|LINESTRING|POLYGON|COLLECTION)\s*(ZM|Z|M)?`)
	firstPosition = regexp.MustCompile(`[-+.\d][^,()]*`)
)

// FromText reads WKT, also as PostGIS extends it. It skips an SRID in the text.
func FromText(text string) (geom.Geometry, error) {
	g, err := geom.UnmarshalWKT(text, geom.NoValidate{})
	if err != nil {
		if g, err = geom.UnmarshalWKT(standardText(text), geom.NoValidate{}); err != nil {
			return g, err
		}
	}
	if g.Dimension() < 2 {
		return g, nil
	}
	for _, p := range pathsOf(g) {
		if n := len(p.positions); p.polygon > 0 && (n < 4 || p.positions[0] != p.positions[n-1]) {
			return g, errors.New("a polygon's ring must have at least 4 positions, and end where it starts")
		}
	}
	return g, nil
}

// standardText drops the SRID, and says after each type whether positions have Z or M.
func standardText(text string) string {
	text = sridPrefix.ReplaceAllString(text, "")
	tag := map[int]string{3: "Z", 4: "ZM"}[len(strings.Fields(firstPosition.FindString(text)))]
	if first := typeAndTag.FindStringSubmatch(text); first != nil && first[2] != "" {
		tag = first[2]
	}
	return typeAndTag.ReplaceAllStringFunc(text, func(found string) string {
		if parts := typeAndTag.FindStringSubmatch(found); parts[2] != "" {
			return parts[1] + " " + parts[2] + " "
		}
		return found + " " + tag + " "
	})
}
