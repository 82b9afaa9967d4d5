// Package provenance owns what a block's commit says of its making: the run, the code, and what was read.
// None of it comes from a row, so a log needs no cleaning of it when rows are erased.
package provenance

import (
	"encoding/json"
	"regexp"
	"slices"

	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

const (
	// maxSize bounds the stored form, in bytes. Every reader of the table parses it.
	maxSize  = 8 << 10
	maxFiles = 20
	// maxText bounds, in characters, the texts that nothing else does.
	maxText = 300
)

var (
	crc        = regexp.MustCompile(`^[0-9a-f]{8}$`)
	generation = regexp.MustCompile(`^[0-9]{1,20}$`)
)

// Provenance says where a commit came from.
type Provenance struct {
	// Run is empty for a block that ran alone, and where it is no longer known.
	Run      string `json:"run,omitempty"`
	Pipeline string `json:"pipeline"`
	// Mode is that of the run, or Alone.
	Mode     string  `json:"mode,omitempty"`
	Revision string  `json:"revision,omitempty"`
	Inputs   []Input `json:"inputs,omitempty"`
	// Source is where the Files were delivered, unless the declaration says so. Those that are new come first.
	Source string `json:"source,omitempty"`
	Files  []File `json:"files,omitempty"`
	// MoreInputs and MoreFiles count what was left out for its size.
	MoreInputs int `json:"more_inputs,omitempty"`
	MoreFiles  int `json:"more_files,omitempty"`
}

// Alone is the Mode of a block that ran outside any run.
const Alone = "alone"

// Input is a table at the version that was read.
type Input struct {
	Table   string `json:"table"`
	Version int64  `json:"version"`
}

// File is a delivered file, with its CRC-32C and in a bucket its generation, or the name of another source.
type File struct {
	Name       string `json:"name"`
	Generation string `json:"generation,omitempty"`
	Checksum   string `json:"checksum,omitempty"`
}

// stored leaves room for other members, and tells ours from another tool's text.
type stored struct {
	Atlas *Provenance `json:"atlas"`
}

// SetFiles lists the first few objects, and counts the rest.
func (p *Provenance) SetFiles(objects []schedule.Object) {
	p.Files, p.MoreFiles = nil, max(len(objects)-maxFiles, 0)
	for _, o := range objects[:len(objects)-p.MoreFiles] {
		f := File{Name: o.Name}
		// A custom source has a version in their place, which may well be the highest value of a column.
		if crc.MatchString(o.Checksum) {
			if f.Checksum = o.Checksum; generation.MatchString(o.Generation) {
				f.Generation = o.Generation
			}
		}
		p.Files = append(p.Files, f)
	}
}

// Encode returns the text for a commit's userMetadata, which other engines show in a table's history. redact hides secrets.
func (p Provenance) Encode(redact func(string) string) string {
	clean := func(text string) string {
		if runes := []rune(redact(text)); len(runes) > maxText {
			return string(runes[:maxText]) + "…"
		}
		return redact(text)
	}
	p.Revision, p.Source = clean(p.Revision), clean(p.Source)
	p.Files = slices.Clone(p.Files)
	for i, f := range p.Files {
		p.Files[i].Name = clean(f.Name)
	}
	for {
		data, _ := json.Marshal(stored{&p}) // Texts and integers cannot fail.
		switch {
		case len(data) > maxSize && len(p.Files) > 0:
			p.Files, p.MoreFiles = p.Files[:len(p.Files)-1], p.MoreFiles+1
		case len(data) > maxSize && len(p.Inputs) > 0:
			p.Inputs, p.MoreInputs = p.Inputs[:len(p.Inputs)-1], p.MoreInputs+1
		default:
			return string(data)
		}
	}
}

// of returns nil for a commit that records none.
func of(c delta.Commit) *Provenance {
	var s stored
	if c.Info.Engine != delta.Engine || json.Unmarshal([]byte(c.Info.UserMetadata), &s) != nil {
		return nil
	}
	return s.Atlas
}
