// Package position records how far a block's output has got, and decides from that what a step must do.
package position

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
)

// format is the version of the layout of positions, which is part of every transaction id.
const format = "1"

var anyFormat = regexp.MustCompile(`^atlas/([1-9][0-9]*)/([^/]+)/`)

// retired is the version of an input that the block no longer reads. Transaction ids cannot be deleted.
const retired = -1

// Position is what an output was built from. In a Delta table it is one txn action a field.
type Position struct {
	// Commit is the version of the output that stored the position.
	Commit int64
	// Definition is a fingerprint of the block.
	Definition int64
	Inputs     map[string]Input
	// Clock, for a query that reads the clock, is the time that the rows reflect, in microseconds since 1970.
	Clock int64
	// Delivery is set for an Ingest.
	Delivery Delivery
	// Slice lists the values that the block owns, in order.
	Slice []string
	// Lake is set in a table outside the lake: it is the URI of the lake whose pipeline writes the table.
	Lake string
}

// Input is a table as it was last read.
type Input struct {
	Version int64
	// ID is a hash of the table's id.
	ID int64
	// Stamp is a hash of the version's commit, or zero if the log no longer had that.
	Stamp int64
}

// Delivery is what an Ingest last read.
type Delivery struct {
	// Digest stands for the names and contents of the files.
	Digest int64
	// Files counts the change files applied, and Order is the highest ordering value in them.
	Files, Order int64
}

// Hash returns a positive fingerprint of a list of texts.
func Hash(parts ...string) int64 {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return int64(binary.BigEndian.Uint64(h.Sum(nil))>>1 | 1)
}

func prefix(pipeline string) string { return "atlas/" + format + "/" + pipeline + "/" }

// CommitTxn is the id of the transaction that holds Position.Commit.
func CommitTxn(pipeline string) string { return prefix(pipeline) + "commit" }

// Writer returns the pipeline whose position is among one commit's transactions, or "".
func Writer(txns map[string]int64) string {
	for id := range txns {
		if match := anyFormat.FindStringSubmatch(id); match != nil && id == CommitTxn(match[2]) {
			return match[2]
		}
	}
	return ""
}

// Read returns a pipeline's position among a table's transactions, or nil if it has none.
func Read(txns map[string]int64, pipeline string) (*Position, error) {
	for id := range txns {
		// Another pipeline's position counts too: it may claim a slice.
		if match := anyFormat.FindStringSubmatch(id); match != nil && match[1] != format {
			return nil, fault.Usage.Errorf("the position of the pipeline %s in it has format %s, and this Atlas knows only format %s: upgrade Atlas", match[2], match[1], format)
		}
	}
	commit, ok := txns[CommitTxn(pipeline)]
	if !ok {
		return nil, nil
	}
	at := prefix(pipeline)
	p := &Position{
		Commit: commit, Definition: txns[at+"definition"], Inputs: map[string]Input{}, Clock: txns[at+"clock"],
		Delivery: Delivery{Digest: txns[at+"digest"], Files: txns[at+"files"], Order: txns[at+"order"]},
	}
	for id, value := range txns {
		if table, ok := strings.CutPrefix(id, at+"version/"); ok && value != retired {
			p.Inputs[table] = Input{Version: value, ID: txns[at+"id/"+table], Stamp: txns[at+"stamp/"+table]}
		}
	}
	for _, c := range Claims(txns) {
		if c.Pipeline == pipeline {
			p.Slice = append(p.Slice, c.Value)
		}
	}
	for _, o := range Owners(txns) {
		if o.Pipeline == pipeline {
			p.Lake = o.Lake
		}
	}
	return p, nil
}

// Txns returns the transactions that replace the previous position, which may be nil, with p. They lack CommitTxn.
func (p Position) Txns(pipeline string, previous *Position) map[string]int64 {
	at := prefix(pipeline)
	txns := map[string]int64{at + "definition": p.Definition}
	if previous == nil {
		previous = &Position{}
	}
	for table := range previous.Inputs {
		txns[at+"version/"+table] = retired
	}
	for _, value := range previous.Slice {
		txns[Claim{pipeline, value}.Txn()] = 0
	}
	for table, input := range p.Inputs {
		txns[at+"version/"+table], txns[at+"id/"+table], txns[at+"stamp/"+table] = input.Version, input.ID, input.Stamp
	}
	for _, value := range p.Slice {
		txns[Claim{pipeline, value}.Txn()] = 1
	}
	if previous.Lake != "" {
		txns[Owner{pipeline, previous.Lake}.Txn()] = 0
	}
	if p.Lake != "" {
		txns[Owner{pipeline, p.Lake}.Txn()] = 1
	}
	if p.Clock != 0 || previous.Clock != 0 {
		txns[at+"clock"] = p.Clock
	}
	if p.Delivery.Digest != previous.Delivery.Digest || p.Delivery.Digest != 0 {
		txns[at+"digest"] = p.Delivery.Digest
	}
	if p.Delivery.Files+previous.Delivery.Files > 0 {
		txns[at+"files"], txns[at+"order"] = p.Delivery.Files, p.Delivery.Order
	}
	return txns
}

// Same reports whether two positions differ in nothing but Commit.
func (p Position) Same(other Position) bool {
	return p.Definition == other.Definition && p.Clock == other.Clock && p.Delivery == other.Delivery && p.Lake == other.Lake &&
		maps.Equal(p.Inputs, other.Inputs) && slices.Equal(p.Slice, other.Slice)
}
