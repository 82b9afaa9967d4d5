// Package plain describes delivered files that a cluster reads where they lie. A file is plain if nothing in it could
// be read in two ways. Any other file is staged, so the rows and the refusals are the same on every engine.
package plain

import "context"

// MaxColumns bounds the columns of a file. It is as many as a spreadsheet has.
const MaxColumns = 16384

// Cluster is an engine on other machines.
type Cluster interface {
	// Survey reads every line of the files, and returns what it found in each. It writes nothing.
	Survey(ctx context.Context, files []Lines) ([]Survey, error)
}

// Lines is a UTF-8 file, perhaps gzipped, with a record on each line.
type Lines struct {
	URI  string
	Size int64
	// Limit is the most bytes that it may unpack to.
	Limit int64
	Dialect
}

// Dialect says how lines divide into values.
type Dialect struct {
	// JSON is set for objects. Otherwise a line has Width cells, with Delimiter between them if that is more than one.
	JSON      bool
	Delimiter string
	Width     int
	// Header holds the cells of the first line, unless that is a record.
	Header                            []string
	KeepSpaces, KeepTotals, KeepNotes bool
	NullTexts                         []string
}

// Survey sums up the values of a file.
type Survey struct {
	// Obstacle, if set, says why the file is not plain, and the rest means nothing.
	Obstacle string
	Rows     int64
	// Keys are those of JSON objects, in the order of first sight.
	Keys []string
	// Samples has those of each cell or key.
	Samples [][]Sample
}

// Form is a way to spell a value.
type Form string

// The forms. A number may have a minus sign, and a moment is a valid one in ISO spelling.
const (
	Whole    Form = "whole"    // 12
	Fraction Form = "fraction" // 1.5
	Exponent Form = "exponent" // 1.5e3 or 1e-3
	Truth    Form = "truth"    // true, t, yes, y, on and their opposites, in any case
	Day      Form = "day"      // 2024-01-31
	Wall     Form = "wall"     // 2024-01-31 12:00:00.5
	Instant  Form = "instant"  // 2024-01-31T12:00:00+01:00
	Empty    Form = "empty"    // an empty string of JSON
	Other    Form = "other"
)

// Sample bounds, in byte order, some values of a column that are not NULL. Unless their Form is Other,
// they differ only in their digits or their case, and their fractions end in equally many zeros.
type Sample struct {
	Form Form
	// Quoted is set for strings of JSON.
	Quoted          bool
	Least, Greatest string
}

// File is a plain file, which the cluster is to read where it lies.
type File struct {
	// Place is its position in the delivery.
	Place int
	Rows  int64
	// Retimed is set for Parquet that staging would convert, which holds dates and times to the years 1 to 9999.
	Retimed bool
	// Lines is nil for Parquet.
	Lines *Lines
	// Keys are Survey.Keys. Sources has, for each staged column, the position of its cell or its key, or -1.
	Keys    []string
	Sources []int
}
