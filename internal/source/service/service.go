// Package service reads all the features of a paged map service into one file, and proves as far as it can that none is missing.
package service

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/source/files"
)

const (
	defaultPageSize = 1000
	// maxFeatures bounds the ids that are held in memory.
	maxFeatures = 10_000_000
)

var errTooMany = fault.Rejected.Errorf("the service has more than the limit of %d features: ask for a part of them, or have them delivered as a file", maxFeatures)

// unsteady is no fault.Rejected, since the next run may well succeed.
func unsteady(format string, args ...any) error {
	return fmt.Errorf("%s, so the data changed while it was being read, or the service does not page it faithfully: run again, or set a larger PageSize",
		fmt.Sprintf(format, args...))
}

func decode(c files.Client, body []byte, into any) error {
	if err := json.Unmarshal(body, into); err != nil {
		return unexpected(c, body)
	}
	return nil
}

func unexpected(c files.Client, body []byte) error {
	return fault.Rejected.Errorf("the reply is not the JSON that was asked for: check URL and the credentials; it starts with %s", excerpt(c, string(body[:min(len(body), 1<<16)])))
}

// excerpt quotes the start of a server's words.
func excerpt(c files.Client, words string) string {
	const most = 200
	words = strings.Join(strings.Fields(c.Hide(words)), " ")
	return fmt.Sprintf("%q", strings.ToValidUTF8(words[:min(len(words), most)], ""))
}

// compact returns JSON that has been decoded before on one line.
func compact(raw json.RawMessage) []byte {
	var line bytes.Buffer
	_ = json.Compact(&line, raw)
	return line.Bytes()
}
