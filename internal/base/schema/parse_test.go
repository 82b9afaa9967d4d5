package schema_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/schema"
)

var spellings = map[string]string{
	"bigint":                            "long",
	" Decimal( 10 , 2 ) ":               "decimal(10,2)",
	"NUMERIC(7)":                        "decimal(7,0)",
	"TIMESTAMP":                         "timestamp_ntz",
	"TIMESTAMP_MS":                      "timestamp_ntz",
	"TIMESTAMP WITH TIME ZONE[]":        "array<timestamp>",
	"INTEGER[3][]":                      "array<array<integer>>",
	"ENUM('a', 'it''s, (b)')":           "string",
	"VARCHAR(20)":                       "string",
	`"NULL"`:                            "string",
	"UUID":                              "string",
	"UHUGEINT":                          "decimal(38,0)",
	"UBIGINT":                           "decimal(20,0)",
	"UINTEGER":                          "long",
	"USMALLINT":                         "integer",
	"UTINYINT":                          "short",
	"GEOMETRY":                          "geometry(0)",
	"GEOMETRY(3857)":                    "geometry(3857)",
	"GEOMETRY('EPSG:4326')":             "geometry(4326)",
	"GEOMETRY('OGC:CRS84')":             "geometry(4326)",
	"MAP(VARCHAR, DOUBLE[])":            "map<string,array<double>>",
	`STRUCT(a INT, "b ""c""" GEOMETRY)`: `struct<"a" integer, "b \"c\"" geometry(0)>`,
}

func TestParseFieldTakesSQLSpellings(t *testing.T) {
	for text, want := range spellings {
		f, err := schema.ParseField("c", text)
		require.NoError(t, err, text)
		require.Equal(t, "c", f.Name)
		require.Equal(t, want, f.TypeName(), text)
	}
}

func TestParseFieldRefusesByName(t *testing.T) {
	for text, want := range map[string]string{
		"TIME WITH TIME ZONE":             "TIME WITH TIME ZONE is not a type",
		"STRUCT(a INTERVAL)":              "INTERVAL is not a type",
		"TIMESTAMP_NS":                    "TIMESTAMP_NS is not a type",
		"UNION(a INT)":                    "UNION is not a type",
		"DECIMAL":                         "precision and scale",
		"DECIMAL(39,0)":                   "1 to 38",
		"STRUCT(INTEGER, VARCHAR)":        "needs a name",
		"STRUCT(a INT, A INT)":            "two members",
		"GEOMETRY('local')":               "no SRID",
		"INT)":                            "the end of the type",
		"":                                "expected a type",
		strings.Repeat("STRUCT(a ", 1000): "deep",
	} {
		_, err := schema.ParseField("c", text)
		require.ErrorContains(t, err, want, text)
		require.ErrorContains(t, err, `column "c"`)
	}
}

func FuzzParseField(f *testing.F) {
	for text := range spellings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if field, err := schema.ParseField("c", text); err == nil {
			require.NotEmpty(t, field.TypeName())
		}
	})
}
