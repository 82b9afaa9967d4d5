package jsonrows

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/atlas/atlas/internal/engine/plain"
	"github.com/atlas/atlas/internal/source/files"
	"github.com/atlas/atlas/internal/source/stage"
	"github.com/atlas/atlas/internal/source/text"
)

func (o Options) header() stage.Header {
	return stage.Header{Style: o.Style, Unit: "line", Grows: true, Sparse: true}
}

// Dialect implements files.LineFormat.
func (j JSON) Dialect(ctx context.Context, file *files.File, _ stage.Known) (plain.Dialect, stage.Header, error) {
	const longestFirstLine = 256 << 10
	d, h := plain.Dialect{JSON: true, NullTexts: j.NullTexts}, j.header()
	if !text.MayBeUTF8(j.Encoding) {
		return d, h, errors.New("it is not UTF-8")
	}
	content, err := file.Open(ctx)
	if err != nil {
		return d, h, err
	}
	defer content.Close()
	head, err := io.ReadAll(io.LimitReader(content, longestFirstLine))
	if err != nil {
		return d, h, err
	}
	first, _, _ := bytes.Cut(bytes.TrimLeft(head, "\ufeff \t\r\n"), []byte("\n"))
	if first = bytes.TrimSpace(first); j.Records != "" && j.Records != "." || !bytes.HasPrefix(first, []byte("{")) || !bytes.HasSuffix(first, []byte("}")) {
		return d, h, errors.New("it does not have a record on each line")
	}
	return d, h, nil
}
