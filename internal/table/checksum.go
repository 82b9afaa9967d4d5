package table

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"os"
)

// Checksums returns the CRC-32C of data files, by their paths. It returns none where the files are not read on this machine.
func (t *Table) Checksums(ctx context.Context, names []string) (map[string]uint32, error) {
	sums := map[string]uint32{}
	if t.ws.Shared != nil {
		return sums, nil
	}
	paths, err := t.fetch(ctx, names)
	for i := 0; err == nil && i < len(paths); i++ {
		sums[names[i]], err = checksum(paths[i])
	}
	return sums, err
}

// Expect makes reading fail at a file that has another checksum than the one given for it.
func (t *Table) Expect(sums map[string]uint32) { t.expected = maps.Clone(sums) }

// check compares fetched files with what is expected of them, each once.
func (t *Table) check(names, paths []string) error {
	for i, name := range names {
		want, ok := t.expected[name]
		if !ok {
			continue
		}
		if found, err := checksum(paths[i]); err != nil {
			return err
		} else if found != want {
			return fmt.Errorf("table %s: the file %s is damaged", t.Name, name)
		}
		delete(t.expected, name)
	}
	return nil
}

func checksum(path string) (uint32, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return sumOf(file)
}

func sumOf(r io.Reader) (uint32, error) {
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	_, err := io.Copy(sum, r)
	return sum.Sum32(), err
}
