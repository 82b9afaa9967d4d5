package delta_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/delta"
)

func TestProtocolIsTheLowestThatServes(t *testing.T) {
	f := create(t)
	assert.Equal(t, delta.Protocol{MinReaderVersion: 1, MinWriterVersion: 4}, f.head.Protocol)
	assert.True(t, f.head.FeedEnabled())
	assert.False(t, f.head.DeletionVectorsEnabled())

	assert.Equal(t, delta.Protocol{
		MinReaderVersion: 3, MinWriterVersion: 7,
		ReaderFeatures: []string{"deletionVectors"}, WriterFeatures: []string{"deletionVectors", "changeDataFeed"},
	}, create(t, "delta.enableDeletionVectors", "true").head.Protocol)

	d := definition()
	d.Schema = append(d.Schema, schema.Field{Name: "at", Type: schema.ArrayOf(schema.Of(schema.TimestampNTZ))})
	raised := f.commit(delta.Change{Define: d}).Protocol
	assert.Equal(t, []string{"timestampNtz"}, raised.ReaderFeatures)
	assert.ElementsMatch(t, []string{"appendOnly", "invariants", "checkConstraints", "changeDataFeed", "generatedColumns", "timestampNtz"},
		raised.WriterFeatures, "what version 4 implied stays")
	assert.Equal(t, raised, f.commit(delta.Change{Define: definition()}).Protocol, "it is never lowered")
}

func TestDefinitionKeepsWhatOthersSet(t *testing.T) {
	annotated := idField.WithMetadata("delta.invariants", json.RawMessage(`"{\"expression\":{\"expression\":\"id > 3\"}}"`))
	f, err := handMade(t, `{"minReaderVersion":1,"minWriterVersion":3}`, schema.Schema{annotated, partField},
		map[string]string{"delta.constraints.small": "id < 9", "old": "x"}, "p")
	require.NoError(t, err)
	s := f.commit(delta.Change{Define: definition("old", "", "new", "y")})
	assert.Equal(t, []delta.Constraint{{Name: "small", SQL: "id < 9"}, {Name: "invariant of id", SQL: "id > 3"}}, s.Constraints())
	assert.Equal(t, map[string]string{"delta.constraints.small": "id < 9", "new": "y", "delta.enableChangeDataFeed": "true"}, s.Metadata.Configuration)
	assert.Equal(t, 4, s.Protocol.MinWriterVersion)

	f.commit(delta.Change{Define: definition("new", "y")})
	commits, err := f.Commits(t.Context(), 2, 2)
	require.NoError(t, err)
	assert.Nil(t, commits[0].Metadata)
	assert.Nil(t, commits[0].Protocol)
}

func TestWriterFeaturesAreRefusedByNameWhenInUse(t *testing.T) {
	mapped := idField.WithMetadata("delta.columnMapping.physicalName", []byte(`"c1"`))
	nested := schema.Field{Name: "s", Type: schema.StructOf(idField.WithMetadata("delta.generationExpression", []byte(`"1"`)))}
	const legacy = `{"minReaderVersion":2,"minWriterVersion":6}`
	for _, c := range []struct {
		protocol      string
		field         schema.Field
		mode, refusal string
	}{
		{legacy, idField, "", ""},
		{withFeatures(`"v2Checkpoint","typeWidening","vacuumProtocolCheck"`, `"v2Checkpoint","typeWidening","vacuumProtocolCheck","domainMetadata"`), idField, "", ""},
		{legacy, mapped, "name", "columnMapping"},
		{legacy, nested, "", `generatedColumns (column "s.id")`},
		{legacy, idField.WithMetadata("delta.identity.start", []byte("1")), "", "identityColumns"},
		{legacy, idField.WithMetadata("delta.invariants", []byte("1")), "", "invariants"},
		{withFeatures("", `"allowColumnDefaults"`), idField.WithMetadata("CURRENT_DEFAULT", []byte(`"1"`)), "", "allowColumnDefaults"},
		{withFeatures("", `"rowTracking","clustering","icebergCompatV2","novel"`), idField, "", "rowTracking, clustering, icebergCompatV2, novel"},
		{`{"minReaderVersion":1,"minWriterVersion":8}`, idField, "", "minWriterVersion 8"},
	} {
		f, err := handMade(t, c.protocol, schema.Schema{c.field}, map[string]string{"delta.columnMapping.mode": c.mode})
		require.NoError(t, err)
		_, commitErr := f.Commit(t.Context(), f.head, delta.Change{})
		_, vacuumErr := f.Vacuum(t.Context(), delta.VacuumOptions{})
		for _, err := range []error{f.head.Writable(), commitErr, vacuumErr, f.Checkpoint(t.Context(), f.head)} {
			if c.refusal == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorIs(t, err, delta.ErrUnsupported)
				assert.ErrorContains(t, err, c.refusal)
			}
		}
	}
}

func TestNarrowedTypesAreNotRead(t *testing.T) {
	field := idField.WithMetadata("delta.typeChanges", []byte(`[{"fromType":"double","toType":"long"}]`))
	_, err := handMade(t, withFeatures(`"typeWidening"`, `"typeWidening"`), schema.Schema{field}, nil)
	assert.ErrorContains(t, err, "from double to long is not supported")
}
