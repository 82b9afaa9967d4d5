package parquet

import (
	"encoding/binary"
	"errors"
	"os"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// Annotate adds a key and its value to the metadata of a local file.
//
// The field goes at the end of the footer, where it replaces any earlier one. Encoding the footer anew would turn absent fields into zeros.
func Annotate(path, key, value string) error {
	const keyValues = 5
	footer, err := LocalFooter(path)
	if err != nil {
		return err
	}
	list, err := thrift.Marshal(new(thrift.CompactProtocol), append(footer.KeyValueMetadata, format.KeyValue{Key: key, Value: value}))
	if err != nil {
		return err
	}
	// This takes the place of the byte that ends the footer, and of the eight after it.
	tail := append(append(binary.AppendVarint([]byte{byte(thrift.LIST)}, keyValues), list...), 0)
	tail = append(binary.LittleEndian.AppendUint32(tail, uint32(int(footer.Length)-9+len(tail))), magic...)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(tail, footer.Size-9)
	return errors.Join(err, file.Close())
}
