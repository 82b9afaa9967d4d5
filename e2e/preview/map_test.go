package preview

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/block/report"
	"github.com/atlas/atlas/internal/run/preview"
	"github.com/atlas/atlas/internal/run/preview/diff"
	"github.com/atlas/atlas/internal/testkit/harness"
)

const zones = `name;old;new
<script>;POLYGON((178 -17,-178 -15,-178 -17,178 -15,178 -17));POINT(178 -16)
holed;POLYGON((174 -20,177 -20,177 -18,174 -18,174 -20),(175 -19.5,176 -19.5,176 -19,175 -19.5));POLYGON((174 -20,178 -20.5,177 -18,174 -18,174 -20))
route;LINESTRING(176 -14,-179 -13,-176 -14);LINESTRING(176 -14,-179 -13,-176 -14)
mast;POINT(-177 -19);POINT(-176 -19)
off;POINT(500000 5000000);
`

func TestPagesDrawGeometries(t *testing.T) {
	t.Parallel()
	ingest := blocks.Ingest{
		From: source.CSV{Path: "*.csv"}, Into: keyed("raw", "name"),
		Columns: []source.Column{{Name: "name", Type: "VARCHAR"}, {Name: "old", Type: "GEOMETRY(4326)"}, {Name: "new", Type: "GEOMETRY(4326)"}},
	}
	l := harness.Of(t, ingest, blocks.Transform{SQL: "SELECT name, old AS shape FROM raw WHERE name <> 'mast'", Into: keyed("zones", "name")},
		blocks.Validate{From: "zones", Into: keyed("valid", "name"), Checks: []check.Check{check.ValidGeometry("shape"), check.SQL("short", "length(name) < 5").Warn()}})
	l.Deliver("zones.csv", zones)
	stored, err := os.ReadFile(filepath.Join(l.URI, report.PageOf(l.Run().Block("valid").Report)))
	require.NoError(t, err)
	page := string(stored)
	require.Contains(t, page, `<g class="quarantined"><title>name = &lt;script&gt;: quarantined</title><path class="area"`)
	require.Contains(t, page, `<title>name = route: flagged</title><path d="M`)
	require.Contains(t, page, "1 not drawn")
	require.NotContains(t, page, "<script")

	l.Use(ingest, blocks.Transform{SQL: "SELECT name, new AS shape FROM raw WHERE name <> '<script>'", Into: keyed("zones", "name")})
	pageOf := func(o preview.DiffOptions) string {
		var page strings.Builder
		require.NoError(t, diff.Page(&page, mustDiff(t, l, o)))
		return page.String()
	}
	page = pageOf(sampled)
	for _, title := range []string{"holed: before", "holed: after", "mast: inserted", "&lt;script&gt;: deleted"} {
		require.Contains(t, page, "<title>name = "+title+"</title><path")
	}
	require.NotContains(t, page, "name = route")
	require.NotContains(t, pageOf(preview.DiffOptions{}), `class="map"`)
}
