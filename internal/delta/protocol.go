package delta

import (
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
)

// Protocol is what a table demands of its readers and writers.
type Protocol struct {
	MinReaderVersion int      `json:"minReaderVersion"`
	MinWriterVersion int      `json:"minWriterVersion"`
	ReaderFeatures   []string `json:"readerFeatures,omitzero"`
	WriterFeatures   []string `json:"writerFeatures,omitzero"`
}

// The versions at which features are listed by name.
const (
	namedReaderVersion = 3
	namedWriterVersion = 7
)

const (
	featureAppendOnly      = "appendOnly"
	featureInvariants      = "invariants"
	featureConstraints     = "checkConstraints"
	featureFeed            = "changeDataFeed"
	featureGenerated       = "generatedColumns"
	featureColumnMapping   = "columnMapping"
	featureIdentity        = "identityColumns"
	featureDefaults        = "allowColumnDefaults"
	featureDeletionVectors = "deletionVectors"
	featureTimestampNTZ    = "timestampNtz"
	featureInCommit        = "inCommitTimestamp"
)

// impliedFeatures lists what each numbered writer version adds to the one before.
var impliedFeatures = [namedWriterVersion][]string{
	2: {featureAppendOnly, featureInvariants},
	3: {featureConstraints},
	4: {featureFeed, featureGenerated},
	5: {featureColumnMapping},
	6: {featureIdentity},
}

// readableFeatures are honoured when reading and writing. Column mapping is only read, and
// the variant features ask nothing of a table without variant columns, which the schema refuses.
var readableFeatures = []string{
	featureColumnMapping, featureDeletionVectors, featureTimestampNTZ, "typeWidening", "typeWidening-preview",
	"v2Checkpoint", "vacuumProtocolCheck", "variantType", "variantType-preview", "variantShredding", "variantShredding-preview",
}

// writerOnlyFeatures are honoured, or else ask nothing until a column uses them, which Writable checks.
var writerOnlyFeatures = []string{
	featureAppendOnly, featureInvariants, featureConstraints, featureFeed, featureInCommit, "domainMetadata",
	featureGenerated, featureIdentity, featureDefaults,
}

// columnFeatures gives the prefixes of field metadata that put a feature which Atlas lacks to use.
var columnFeatures = []struct{ feature, prefix string }{
	{featureGenerated, "delta.generationExpression"},
	{featureIdentity, "delta.identity."},
	{featureDefaults, "CURRENT_DEFAULT"},
}

func (p Protocol) readerFeatures() []string {
	switch {
	case p.MinReaderVersion >= namedReaderVersion:
		return p.ReaderFeatures
	case p.MinReaderVersion == 2:
		return []string{featureColumnMapping}
	}
	return nil
}

func (p Protocol) writerFeatures() []string {
	if p.MinWriterVersion >= namedWriterVersion {
		return p.WriterFeatures
	}
	return slices.Concat(impliedFeatures[:max(p.MinWriterVersion, 0)+1]...)
}

func (p Protocol) supports(feature string) bool { return slices.Contains(p.writerFeatures(), feature) }

func without(features []string, known ...[]string) []string {
	all := slices.Concat(known...)
	return slices.DeleteFunc(slices.Clone(features), func(f string) bool { return slices.Contains(all, f) })
}

func (p Protocol) readable() error {
	if unknown := without(p.readerFeatures(), readableFeatures); len(unknown) > 0 {
		return fmt.Errorf("reader feature %s is %w; drop the feature, or copy the table with an engine that has it",
			strings.Join(unknown, ", "), ErrUnsupported)
	}
	if p.MinReaderVersion < 1 || p.MinReaderVersion > namedReaderVersion {
		return fmt.Errorf("minReaderVersion %d is %w (1 to %d are)", p.MinReaderVersion, ErrUnsupported, namedReaderVersion)
	}
	return nil
}

// Writable returns an error, which wraps ErrUnsupported, if the table uses a writer feature that Atlas lacks.
func (s *Snapshot) Writable() error {
	if v := s.Protocol.MinWriterVersion; v < 1 || v > namedWriterVersion {
		return fmt.Errorf("minWriterVersion %d is %w (1 to %d are)", v, ErrUnsupported, namedWriterVersion)
	}
	lacking := without(s.Protocol.writerFeatures(), readableFeatures, writerOnlyFeatures)
	if s.ColumnMapping() != "none" {
		lacking = append(lacking, featureColumnMapping)
	}
	for path, f := range allFields(s.Schema) {
		for _, c := range columnFeatures {
			if s.Protocol.supports(c.feature) && hasMetadata(f, c.prefix) {
				lacking = append(lacking, fmt.Sprintf("%s (column %q)", c.feature, path))
			}
		}
		if f.Type.HasVoid() {
			return fmt.Errorf("writing the type void (column %q) is %w; give the column another type, or write to another table", path, ErrUnsupported)
		}
		if f.Metadata[invariantsKey] != nil && invariant(f) == "" {
			lacking = append(lacking, fmt.Sprintf("%s (column %q has one in an unknown form)", featureInvariants, path))
		}
	}
	if len(lacking) > 0 {
		return fmt.Errorf("writer feature %s is %w; Atlas can read this table, but must write to another",
			strings.Join(lacking, ", "), ErrUnsupported)
	}
	return nil
}

func hasMetadata(f schema.Field, prefix string) bool {
	for key := range f.Metadata {
		if strings.HasPrefix(key, prefix) {
			return true
		}
	}
	return false
}

// raised returns the lowest protocol, not below p, that serves a table with the feed on. For a new table p is zero.
func (p Protocol) raised(m Metadata, fields schema.Schema) Protocol {
	var both, writers []string
	if schema.StructOf(fields...).Contains(schema.TimestampNTZ) {
		both = append(both, featureTimestampNTZ)
	}
	if m.enabled(deletionVectorsProperty) {
		both = append(both, featureDeletionVectors)
	}
	if m.enabled(inCommitProperty) {
		writers = append(writers, featureInCommit)
	}
	next := p
	next.MinReaderVersion = max(p.MinReaderVersion, 1)
	if len(both)+len(writers) == 0 && p.MinWriterVersion < namedWriterVersion {
		next.MinWriterVersion = max(p.MinWriterVersion, 4)
		return next
	}
	writers = append(writers, featureFeed)
	if m.enabled(appendOnlyProperty) {
		writers = append(writers, featureAppendOnly)
	}
	for key := range m.Configuration {
		if strings.HasPrefix(strings.ToLower(key), constraintPrefix) {
			writers = append(writers, featureConstraints)
		}
	}
	for _, f := range allFields(fields) {
		if f.Required || f.Metadata[invariantsKey] != nil {
			writers = append(writers, featureInvariants)
		}
	}
	if len(both) > 0 {
		next.MinReaderVersion, next.ReaderFeatures = namedReaderVersion, union(p.readerFeatures(), both)
	}
	next.MinWriterVersion, next.WriterFeatures = namedWriterVersion, union(p.writerFeatures(), slices.Concat(next.readerFeatures(), writers))
	return next
}

func union(have, more []string) []string {
	have = slices.Clone(have)
	for _, f := range more {
		if !slices.Contains(have, f) {
			have = append(have, f)
		}
	}
	return have
}

func (p Protocol) equal(q Protocol) bool {
	return p.MinReaderVersion == q.MinReaderVersion && p.MinWriterVersion == q.MinWriterVersion &&
		slices.Equal(p.ReaderFeatures, q.ReaderFeatures) && slices.Equal(p.WriterFeatures, q.WriterFeatures)
}
