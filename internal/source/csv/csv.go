// Package csv reads delimited text, finding its delimiter where none is given.
package csv

import (
	"context"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/files"
	"github.com/atlas/atlas/internal/source/grid"
	"github.com/atlas/atlas/internal/source/stage"
	"github.com/atlas/atlas/internal/source/text"
)

// Format is a way to read delimited text.
type Format struct {
	grid.Options
	Delimiter, Encoding string
	// Quote is "" for a double quote that the file may turn out not to use, NoQuote, or an ASCII character. Escape is "" or such a one.
	Quote, Escape string
	KeepSpaces    bool
}

// NoQuote is the Quote of a file in which quotes are plain text.
const NoQuote = "none"

func (f Format) scanner() scanner {
	s := scanner{line: 1, keepSpaces: f.KeepSpaces}
	if f.Escape != "" {
		s.escape = f.Escape[0]
	}
	if f.Quote == "" {
		s.quote, s.quoting = '"', &quoting{}
	} else if f.Quote != NoQuote {
		s.quote = f.Quote[0]
	}
	return s
}

// Extensions implements files.Format.
func (Format) Extensions() []string { return []string{".csv", ".tsv", ".tab", ".psv"} }

// Open implements files.Format.
func (f Format) Open(ctx context.Context, file *files.File, known stage.Known) (stage.Rows, error) {
	content, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	f.Known = known
	return f.Read(file.Name, content)
}

// Read returns the rows of content, which it closes when they are closed or if it fails.
func (f Format) Read(name string, content io.ReadCloser) (stage.Rows, error) {
	in := &lines{name: name, Closer: content, scanner: f.scanner()}
	if err := in.start(f, content); err != nil {
		content.Close()
		return nil, err
	}
	f.Style.Delimiter, f.Unit = in.delimiter, "line"
	return grid.Open(name, in, f.Options)
}

type lines struct {
	scanner
	io.Closer
	name string
}

func (in *lines) Next(l *grid.Line) error {
	err := in.next(l)
	if err == nil || err == io.EOF { //nolint:errorlint // a wrapped EOF is a file cut short
		return err
	}
	return files.Blame(err, in.name, in.line)
}

func (in *lines) Facts() []source.Fact {
	return []source.Fact{{Name: "encoding", Value: text.EncodingOf(in.in)}, {Name: "delimiter", Value: strconv.Quote(in.delimiter)}}
}

var (
	// separatorHint is a first line that tells Excel the delimiter.
	separatorHint = regexp.MustCompile(`\A"?(?i:sep)=([^\r\n"])"?[,;\t]*(\r\n|\r|\n)`)
	otherFormat   = regexp.MustCompile(`\A(PAR1[\x00-\x20]|%PDF-|\s*(?i:<!doctype html|<html|<\?xml)|\s*(\[\s*)?\{\s*"[^"]*"\s*:)`)
)

func (in *lines) start(f Format, content io.Reader) (err error) {
	if in.in, err = text.Decode(content, f.Encoding); err != nil {
		return files.Blame(err, in.name, 1)
	}
	in.fill()
	if otherFormat.MatchString(in.text) && f.Delimiter == "" {
		return fault.Rejected.Errorf("%s is not delimited text: it starts with %.20q", in.name, strings.TrimSpace(in.text))
	}
	if hint := separatorHint.FindStringSubmatch(in.text); hint != nil {
		if in.text, in.line = in.text[len(hint[0]):], 2; f.Delimiter == "" {
			f.Delimiter = hint[1]
		}
	}
	// Lines above a given header may hold anything, open quotes included.
	for in.line < f.Start() {
		if end := strings.IndexAny(in.text, "\r\n"); end >= 0 && (end+1 < len(in.text) || in.err != nil) {
			if strings.HasPrefix(in.text[end:], "\r\n") {
				end++
			}
			in.text, in.line = in.text[end+1:], in.line+1
		} else if in.text = in.text[max(0, len(in.text)-1):]; in.err == nil {
			in.fill()
		} else {
			break
		}
	}
	if f.Delimiter == "" {
		if f.Delimiter, err = in.findDelimiter(f.Options); err != nil {
			return err
		}
	}
	in.delimit(f.Delimiter)
	return nil
}

// candidate is how the top of the file reads with one delimiter.
type candidate struct {
	grid.Guess
	delimiter string
	line      int64
	// width counts the header's names. Of the lines below it, even have as many fields as it has, and short fewer.
	width, below, even, short int
	// failed is set when the text at hand has a fault with this delimiter.
	failed bool
}

func (in *lines) try(delimiter string, o grid.Options) candidate {
	trial := scanner{text: in.text, err: in.err, line: in.line, quote: in.quote, escape: in.escape}
	if trial.err == nil {
		trial.err = errMore
	}
	trial.delimit(delimiter)
	sample, err := grid.Sample(func(l *grid.Line) error {
		if err := trial.next(l); err != nil || l.Flaw == "" {
			return err
		}
		return errAfterQuote
	})
	c := candidate{delimiter: delimiter, failed: err == errAfterQuote} //nolint:errorlint // the scanner does not wrap
	if len(sample) == 0 {
		if len(in.text) > 0 && (err == errMore || err == errTooWide) && strings.Contains(in.text, delimiter) { //nolint:errorlint // as above
			c.width = 1 + strings.Count(in.text, delimiter)
		}
		return c
	}
	c.Guess = grid.FindHeader(sample, o)
	header := sample[c.Index]
	c.line, c.width, c.below = header.Number, len(header.Cells), len(sample)-c.Index-1
	for _, l := range sample[c.Index+1:] {
		if len(l.Cells) == c.width || len(l.Cells) == c.width+1 && l.Cells[c.width].Text == "" {
			c.even++
		} else if len(l.Cells) < c.width {
			c.short++
		}
	}
	return c
}

// ragged reports a table whose rows have too many fields, which is no file of one column either.
func (c candidate) ragged() bool { return !c.Doubt && c.width > 2 && c.short*2 < c.below }

// rank orders candidates: by the requested names found, then by how few lines they make trouble with.
func (c candidate) rank() []int {
	steady := 0
	if !c.failed && c.even*10 >= c.below*9 {
		steady = 1
	}
	return []int{c.Known, steady, -c.Index}
}

// findDelimiter returns "" for a file of one column.
func (in *lines) findDelimiter(o grid.Options) (string, error) {
	var found []candidate
	for _, delimiter := range []string{"\t", ";", ",", "|"} {
		if c := in.try(delimiter, o); c.width > 1 && (!c.Doubt || c.below > 0) && (c.Index == 0 || c.Known > 0 || c.even*2 >= c.below || c.ragged()) {
			found = append(found, c)
		}
	}
	if len(found) == 0 {
		return "", nil
	}
	slices.SortStableFunc(found, func(a, b candidate) int {
		return slices.Compare(append(b.rank(), b.width), append(a.rank(), a.width))
	})
	best := found[0]
	switch {
	case in.try("", o).Known > best.Known:
		return "", nil
	case best.Doubt:
		return "", fault.Rejected.Errorf("%s, line %d: this may be a header below a title, or a value in a file of one column: set HeaderRow", in.name, best.line)
	case len(found) > 1 && best.delimiter != "\t" && best.Known == 0 && best.width == found[1].width && slices.Equal(best.rank(), found[1].rank()):
		return "", fault.Rejected.Errorf("%s, line %d: both %q and %q divide the lines evenly: set Delimiter", in.name, best.line, best.delimiter, found[1].delimiter)
	}
	return best.delimiter, nil
}
