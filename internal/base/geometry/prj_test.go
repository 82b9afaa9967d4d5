package geometry_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/geometry"
)

func TestRecognisePRJ(t *testing.T) {
	const base = `GEOGCS["WGS 84",AUTHORITY["EPSG","4326"]]`
	for text, want := range map[string]int{
		`GEOGCS["GCS_WGS_1984",PRIMEM["Greenwich",0.0],UNIT["Degree",0.0174532925199433]],VERTCS["EGM96"]`: 4326,
		`GEOGCS["GCS_North_American_1983"]`:                                                 4269,
		`GEOGCS["GCS_North_American_1983_HARN"]`:                                            0,
		`GEOGCS["GCS_WGS_1984",PRIMEM["Paris",2.337]]`:                                      0,
		`PROJCS["WGS_1984_Web_Mercator_Auxiliary_Sphere",UNIT["Meter",1.0]]`:                3857,
		`PROJCS["WGS_1984_UTM_Zone_33S",PARAMETER["Central_Meridian",15.0]]`:                32733,
		`PROJCS["WGS_1984_UTM_Zone_33N",PARAMETER["Central_Meridian",9.0]]`:                 0,
		`PROJCS["NAD_1983_UTM_Zone_10N",UNIT["Foot_US",0.3048006096012192]]`:                0,
		`PROJCS["ETRS89 / UTM zone 32N"]`:                                                   25832,
		`PROJCS["WGS 84",` + base + `]`:                                                     0,
		`COMPD_CS["x",PROJCS["a (b)",` + base + `,AUTHORITY["EPSG","27700"]],VERT_CS["h"]]`: 27700,
		`PROJCRS["x",ID["EPSG",2056]]`:                                                      2056,
		`]]["`:                                                                              0,
	} {
		srid, _ := geometry.RecognisePRJ(text)
		require.Equal(t, want, srid, text)
	}
}
