package schema_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/schema"
)

const everyShape = `{"type":"struct","fields":[` +
	`{"name":"id","type":"decimal(38,2)","nullable":false,"metadata":{"big":9007199254740993}},` +
	`{"name":"a b","type":{"type":"array","elementType":{"type":"struct","fields":[]},"containsNull":false},"nullable":true,"metadata":{}},` +
	`{"name":"m","type":{"type":"map","keyType":"string","valueType":"timestamp_ntz","valueContainsNull":true},"nullable":true,"metadata":{}}]}`

func TestJSONRoundTrip(t *testing.T) {
	s, err := schema.ParseJSON(everyShape)
	require.NoError(t, err)
	assert.Equal(t, `"id" decimal(38,2), "a b" array<struct<>>, "m" map<string,timestamp_ntz>`, s.String())
	assert.True(t, s[0].Required)
	assert.True(t, s[1].Type.ElemRequired)
	text, err := s.JSON()
	require.NoError(t, err)
	assert.Equal(t, everyShape, text)
}

func TestBadSchemasAreRefused(t *testing.T) {
	deep := strings.Repeat(`{"type":"array","elementType":`, 100) + `"long"` + strings.Repeat("}", 100)
	for message, fields := range map[string]string{
		`column "v": type "variant" is not supported`: `{"name":"v","type":"variant"}`,
		`type "udt" is not supported`:                 `{"name":"v","type":{"type":"udt"}}`,
		"decimal(39,0) is not valid":                  `{"name":"v","type":"decimal(39,0)"}`,
		"a type is missing":                           `{"name":"v","type":{"type":"map","keyType":"long"}}`,
		"appears twice":                               `{"name":"v","type":"long"},{"name":"V","type":"long"}`,
		"has no name":                                 `{"type":"long"}`,
		"more than 64 deep":                           `{"name":"v","type":` + deep + `}`,
	} {
		_, err := schema.ParseJSON(`{"type":"struct","fields":[` + fields + `]}`)
		assert.ErrorContains(t, err, message)
	}
	_, err := schema.Schema{{Name: "v", Type: schema.Of(schema.Array)}}.JSON()
	assert.ErrorContains(t, err, "a type is missing")
}

func FuzzParseJSON(f *testing.F) {
	f.Add(everyShape)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := schema.ParseJSON(text)
		if err != nil {
			return
		}
		text, err = s.JSON()
		require.NoError(t, err)
		again, err := schema.ParseJSON(text)
		require.NoError(t, err)
		require.Equal(t, s.String(), again.String())
	})
}
