package source_test

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/fault"
	delivery "github.com/atlas/atlas/internal/source"
)

const token = "s3cr3t-t0ken"

func withSecret(t *testing.T, value string) delivery.Env {
	return delivery.Env{Scratch: t.TempDir(), Getenv: func(string) string { return value }}
}

// arcgis is a layer that serves three features or four ids at most without saying so, and features in no stable order.
type arcgis struct {
	ids          []int
	system       string
	geometryType string
	geometry     string
	// hook may answer in its place. It is given the number of the request for features, or 0.
	hook  func(page int) string
	pages int
}

func newArcGIS() *arcgis {
	return &arcgis{
		ids: []int{1, 2, 3, 5, 8, 13, 21}, system: `{"wkid":102100}`, geometryType: `"esriGeometryPolygon"`,
		geometry: `{"rings":[[[1,1],[2,2],[1,2],[1,1]],[[0,0],[0,4],[4,4],[4,0],[0,0]]]}`, hook: func(int) string { return "" },
	}
}

var idBound = regexp.MustCompile(`FID (>=|>|<=) (\d+)`)

func (a *arcgis) reply(r *http.Request) string {
	q, ids := r.URL.Query(), slices.Clone(a.ids)
	for _, m := range idBound.FindAllStringSubmatch(q.Get("where"), -1) {
		bound, _ := strconv.Atoi(m[2])
		ids = slices.DeleteFunc(ids, func(id int) bool {
			return !map[string]bool{">=": id >= bound, ">": id > bound, "<=": id <= bound}[m[1]]
		})
	}
	if strings.HasPrefix(q.Get("where"), "(odd) AND") {
		ids = slices.DeleteFunc(ids, func(id int) bool { return id%2 == 0 })
	}
	switch {
	case r.Header.Get("X-Esri-Authorization") != "Bearer "+token:
		return fmt.Sprintf(`{"error":{"code":498,"message":"Invalid token","details":[%q]}}`, strings.Repeat("x", 170)+r.Header.Get("X-Esri-Authorization"))
	case !strings.HasSuffix(r.URL.Path, "/query"):
		return `{"geometryType":` + a.geometryType + `,"maxRecordCount":2000,"extent":{"spatialReference":` + a.system + `},"fields":[{"name":"FID","type":"esriFieldTypeOID"},
			{"name":"at","type":"esriFieldTypeDate"},{"name":"size","type":"esriFieldTypeDouble"},{"name":"code","type":"esriFieldTypeString"},{"name":"Shape","type":"esriFieldTypeGeometry"}]}`
	case q.Has("returnCountOnly"):
		return fmt.Sprintf(`{"count":%d}`, len(ids))
	case q.Has("returnIdsOnly"):
		return `{"objectIds":` + strings.ReplaceAll(fmt.Sprint(ids[:min(len(ids), 4)]), " ", ",") + "}"
	}
	a.pages++
	if instead := a.hook(a.pages); instead != "" {
		return instead
	}
	if a.pages%2 == 0 {
		slices.Reverse(ids)
	}
	var features []string
	for _, id := range ids[:min(len(ids), 3)] {
		features = append(features, fmt.Sprintf(`{"attributes":{"FID":%d,"code":"2024-01-31","at":-86399750,"size":0.10000000000000001},"geometry":%s}`, id, a.geometry))
	}
	return `{"spatialReference":{"wkid":` + cmp.Or(q.Get("outSR"), "0") + `},"features":[` + strings.Join(features, ",") + "]}"
}

func (a *arcgis) source(t *testing.T) source.ArcGIS {
	return source.ArcGIS{TokenSecret: "TOKEN", URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.NotContains(t, r.URL.String(), token)
		fmt.Fprint(w, a.reply(r))
	}) + "/FeatureServer/0"}
}

func TestArcGIS(t *testing.T) {
	layer, env := newArcGIS(), withSecret(t, token)
	layer.hook = func(page int) string { return map[int]string{2: `{"error":{"code":503,"message":"busy"}}`}[page] }
	from := layer.source(t)
	got := readIn(t, env, from, inferred)
	require.Equal(t, "FID long, at timestamp, size double, code string, geometry geometry(3857)", got.columns)
	require.Len(t, got.rows, len(layer.ids))
	for i, row := range asWKT(got) {
		require.Equal(t, fmt.Sprint(layer.ids[i], "|1969-12-31 00:00:00.25|0.1|2024-01-31|MULTIPOLYGON(((0 0,4 0,4 4,0 4,0 0),(1 1,1 2,2 2,1 1)))"), row)
	}
	first := list(t, env, from)
	from.PageSize = 2
	require.Equal(t, first, list(t, env, from))

	from.Where, from.SRID = "odd", 4326
	got = readIn(t, env, from, inferred)
	require.Len(t, got.rows, 5)
	require.Contains(t, got.columns, "geometry(4326)")
	layer.ids = nil
	require.Equal(t, got.columns, readIn(t, env, from, inferred).columns)
}

func TestArcGISGeometries(t *testing.T) {
	for _, c := range [][3]string{
		{`"esriGeometryPoint","hasZ":true`, `{"x":1,"y":2,"z":3}`, "|POINT Z (1 2 3)"},
		{`"esriGeometryPoint"`, `{"x":"NaN","y":"NaN"}`, "|POINT EMPTY"},
		{`"esriGeometryPoint"`, `null`, "|NULL"},
		{`"esriGeometryMultipoint"`, `{"points":[[1,2],[3,4]]}`, "|MULTIPOINT((1 2),(3 4))"},
		{`"esriGeometryPolyline","hasM":true`, `{"paths":[[[1,2,5],[3,4,null]]]}`, "|MULTILINESTRING M ((1 2 5,3 4 NaN))"},
		{`null`, `null`, "|2024-01-31"},
	} {
		layer := newArcGIS()
		layer.geometryType, layer.geometry = c[0], c[1]
		row := asWKT(readIn(t, withSecret(t, token), layer.source(t), inferred))[0]
		require.True(t, strings.HasSuffix(row, c[2]), row)
	}
}

func TestArcGISThatCannotBeTrusted(t *testing.T) {
	answer := func(reply string) func(*arcgis) {
		return func(a *arcgis) { a.hook = func(int) string { return reply } }
	}
	becomes := func(ids ...int) func(*arcgis) {
		return func(a *arcgis) { a.hook = func(int) string { a.ids = ids; return "" } }
	}
	for message, spoil := range map[string]func(*arcgis){
		"8 is listed, but is not served": becomes(1, 2, 3, 5, 13, 21),
		"had 7 features, and now has 8":  becomes(1, 2, 3, 5, 8, 13, 21, 34),
		"1 came twice":                   answer(`{"features":[{"attributes":{"FID":1}},{"attributes":{"FID":1}}]}`),
		`"Bad field"; check URL`:         answer(`{"error":{"code":400,"message":"Bad field"}}`),
		"<html>Sign in":                  answer(`<html>Sign in`),
		`answers in "EPSG:4326"`:         answer(`{"spatialReference":{"wkid":4326},"features":[]}`),
		`"ESRI:102003" is not one`:       func(a *arcgis) { a.system = `{"wkid":102003}` },
		"not of the layer's type":        func(a *arcgis) { a.geometryType, a.geometry = `"esriGeometryPoint"`, `{"points":[[1,2]]}` },
		"is a curve":                     func(a *arcgis) { a.geometry = `{"curveRings":[]}` },
	} {
		layer := newArcGIS()
		spoil(layer)
		_, err := stageIn(t, withSecret(t, token), layer.source(t), inferred)
		require.ErrorContains(t, err, message)
	}
	_, err := stageIn(t, withSecret(t, "expired-0123456789"), newArcGIS().source(t), inferred)
	require.ErrorContains(t, err, "check TokenSecret")
	require.NotContains(t, err.Error(), "expi")
	_, err = stageIn(t, withSecret(t, ""), newArcGIS().source(t), inferred)
	requireFault(t, fault.Usage, err, "TOKEN to hold a token")
}

// ogcPage has a feature for each id. next is "" on the last page.
func ogcPage(matched, next string, ids ...int) string {
	var features []string
	for _, id := range ids {
		features = append(features, fmt.Sprintf(`{"type":"Feature","id":%d,"properties":{"name":"<%[1]d>"},"geometry":{"type":"Point","coordinates":[%[1]d,2]}}`, id))
	}
	return fmt.Sprintf(`{"numberMatched":%s,"features":[%s],"links":[{"rel":"self","href":"?"},{"rel":"next","href":%q}]}`, matched, strings.Join(features, ","), next)
}

// ogcService gives the replies in turn, and then the last for ever.
func ogcService(t *testing.T, replies ...string) source.OGCFeatures {
	asked := 0
	return source.OGCFeatures{HeaderSecret: "HEADER", URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, []string{"/collections/a/items", token}, []string{r.URL.Path, r.Header.Get("X-Key")})
		if asked++; asked == 1 {
			assert.Equal(t, "bbox=0%2C0%2C9%2C9&limit=1000", r.URL.RawQuery)
		}
		fmt.Fprint(w, strings.ReplaceAll(replies[min(asked, len(replies))-1], "COUNTER", strconv.Itoa(asked)))
	}) + "/collections/a?bbox=0,0,9,9"}
}

func TestOGCFeatures(t *testing.T) {
	env := withSecret(t, "X-Key: "+token)
	for _, replies := range [][]string{
		{ogcPage("3", "?p=2", 1, 2), ogcPage("3", "", 3)},
		{ogcPage("3", "?p=2", 1, 2), ogcPage("0", "?p=3"), ogcPage("0", "?p=4", 3), ogcPage("0", "?p=5")},
		{ogcPage("null", "?p=2", 1, 2), ogcPage("null", "", 3), ogcPage("null", "?p=2", 3, 1), ogcPage("null", "", 2)},
	} {
		got := readIn(t, env, ogcService(t, replies...), inferred)
		require.Equal(t, "id long, name string, geometry geometry(4326)", got.columns)
		require.Equal(t, []string{"1|<1>|POINT(1 2)", "2|<2>|POINT(2 2)", "3|<3>|POINT(3 2)"}, asWKT(got))
	}
	require.Empty(t, readIn(t, env, ogcService(t, ogcPage("0", "")), declared(t, "id BIGINT")).rows)
}

func TestOGCFeaturesThatCannotBeTrusted(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the link was followed") })
	for message, replies := range map[string][]string{
		"have 2 features, and the service counts 3": {ogcPage("3", "", 1, 2)},
		"went from 3 to 2":                          {ogcPage("3", "?p=2", 1, 2), ogcPage("2", "")},
		`"2" came twice`:                            {ogcPage("3", "?p=2", 1, 2), ogcPage("3", "", 2)},
		"two readings":                              {ogcPage("null", "?p=2", 1), ogcPage("null", "", 3), ogcPage("null", "", 2, 3)},
		"never end, after page 2":                   {ogcPage("3", "?p=2", 1), ogcPage("3", "?p=2", 2)},
		"never end, after page 11":                  {ogcPage("3", "?p=COUNTER")},
		"another server":                            {ogcPage("3", elsewhere+"/x?key="+token, 1)},
		"no key ***":                                {`{"code":"Denied","description":"no key ` + token + `"}`},
		"limit of 10000000 features":                {ogcPage("10000001", "?p=2", 1)},
		"longitude and latitude":                    {`{"crs":{"properties":{"name":"EPSG:3857"}},` + ogcPage("1", "", 1)[1:]},
	} {
		_, err := stageIn(t, withSecret(t, "X-Key: "+token), ogcService(t, replies...), inferred)
		require.ErrorContains(t, err, message)
		require.NotContains(t, err.Error(), token)
	}
}

func TestOGCServicesWithoutCountsOrLinks(t *testing.T) {
	for name, c := range map[string]struct {
		pageSize, most int
		// quirk is what the service does besides serving five features by offset.
		quirk, refusal string
	}{
		"a page that holds all":     {5, 9, "", ""},
		"a full page":               {3, 9, "", "end after 3 features"},
		"a cap below the page size": {9, 2, "", "end after 2 features"},
		"links that stop early":     {2, 9, "links once", "end after 4 features"},
		"links in the header":       {2, 9, "links in the header", ""},
		"offsets refused":           {9, 9, "refuses", ""},
		"offsets ignored":           {9, 9, "ignores", ""},
		"offsets refused, and full": {3, 9, "refuses", "the only page is full"},
		"offsets ignored, and full": {3, 9, "ignores", "the only page is full"},
	} {
		t.Run(name, func(t *testing.T) {
			from := source.OGCFeatures{PageSize: c.pageSize, URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
				limit, _ := strconv.Atoi(r.FormValue("limit"))
				offset, _ := strconv.Atoi(r.FormValue("offset"))
				end, link := min(offset+min(limit, c.most), 5), ""
				switch next := fmt.Sprintf("?limit=%d&offset=%d", limit, end); {
				case c.quirk == "refuses" && offset > 0:
					w.WriteHeader(http.StatusBadRequest)
				case c.quirk == "ignores":
					offset, end = 0, min(limit, 5)
				case c.quirk == "links once" && offset == 0:
					link = next
				case c.quirk == "links in the header" && end < 5:
					w.Header().Set("Link", `<?a>; rel="self", <`+next+`>; type="application/geo+json"; rel="next"`)
				}
				fmt.Fprint(w, ogcPage("null", link, []int{1, 2, 3, 4, 5}[offset:end]...))
			}) + "/collections/a"}
			if staged, err := stageIn(t, withSecret(t, ""), from, inferred); c.refusal != "" {
				require.ErrorContains(t, err, c.refusal)
				require.ErrorContains(t, err, "PageSize")
			} else {
				require.NoError(t, err)
				require.EqualValues(t, 5, staged.Rows)
			}
		})
	}
}

func TestMistakesInGISDeclarations(t *testing.T) {
	for message, from := range map[string]source.Source{
		"number of a layer": source.ArcGIS{URL: "https://example.com/FeatureServer"},
		"in TokenSecret":    source.ArcGIS{URL: "https://example.com/FeatureServer/0?token=" + token},
		"start with http":   source.OGCFeatures{URL: "collections/a"},
		"one collection":    source.OGCFeatures{URL: "https://example.com/collections"},
		"not have a crs":    source.OGCFeatures{URL: "https://example.com/collections/a?crs=x"},
		"PageSize":          source.OGCFeatures{URL: "https://example.com/collections/a", PageSize: -1},
		"an EPSG code":      source.Shapefile{Path: "a.shp", SRID: -5},
	} {
		_, err := from.Delivery().Spec()
		requireFault(t, fault.Usage, err, message)
		require.NotContains(t, err.Error(), token)
	}
}
