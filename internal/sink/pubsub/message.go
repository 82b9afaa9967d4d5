package pubsub

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"

	"cloud.google.com/go/pubsub/v2"
	"github.com/apache/arrow/go/v17/arrow"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/records"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/sink"
	"github.com/atlas/atlas/internal/sink/values"
)

const (
	format = "1"
	// maxData leaves room for attributes within Pub/Sub's 10 MB for a request.
	maxData = 9_990_000
	// maxOrderingKey is within Pub/Sub's 1 KB.
	maxOrderingKey = 1000
)

// encoder turns one load into messages.
type encoder struct {
	sink.Load
	sequence int64
	emit     func(*pubsub.Message) error
}

func (e encoder) run(ctx context.Context) error {
	key, err := e.KeySchema()
	if err != nil {
		return err
	}
	if e.Replace {
		err = e.emit(e.message("reset", "", nil, nil))
	} else {
		err = e.rows(ctx, "delete", e.Deletes, key, key)
	}
	if err != nil {
		return err
	}
	return e.rows(ctx, "upsert", e.Upserts, e.Schema, key)
}

func (e encoder) rows(ctx context.Context, op string, paths []string, s, key schema.Schema) error {
	keyColumns, allColumns := values.Pick(s, key), values.Pick(s, s)
	var keyJSON, rowJSON []byte
	var count int
	return records.Read(ctx, paths, s, func(rec arrow.Record) error {
		for row := range int(rec.NumRows()) {
			count++
			identity := strconv.Itoa(count)
			if len(key) > 0 {
				keyJSON = keyColumns.AppendObject(keyJSON[:0], rec, row)
				identity = string(keyJSON)
			}
			if op == "upsert" {
				rowJSON = allColumns.AppendObject(rowJSON[:0], rec, row)
			}
			m := e.message(op, identity, keyJSON, rowJSON)
			if len(m.Data) > maxData {
				return fault.Rejected.Errorf("%s makes a message of %d bytes, and Pub/Sub takes 10 MB: leave out or shorten its large column in a Transform",
					keyColumns.Describe(rec, row), len(m.Data))
			}
			if err := e.emit(m); err != nil {
				return err
			}
		}
		return nil
	})
}

// message builds one message. identity tells it apart from the load's others with the same op.
func (e encoder) message(op, identity string, key, row []byte) *pubsub.Message {
	id := digest(fmt.Sprintf("%q %d %s %s", e.To.Table, e.sequence, op, identity))
	data := fmt.Appendf(make([]byte, 0, 200+len(key)+len(row)), `{"format":%s,"id":"%s","op":"%s","table":%s,"version":%d,"sequence":%d`,
		format, id, op, values.AppendString(nil, e.To.Table), e.To.Version, e.sequence)
	m := &pubsub.Message{Attributes: map[string]string{"format": format, "id": id, "op": op, "table": e.To.Table}}
	if key != nil {
		data = append(append(data, `,"key":`...), key...)
		if m.OrderingKey = e.To.Table + string(key); len(m.OrderingKey) > maxOrderingKey {
			m.OrderingKey = digest(m.OrderingKey)
		}
	}
	if row != nil {
		data = append(append(data, `,"row":`...), row...)
	}
	data = append(data, '}')
	m.Data = data
	return m
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}
