package delta

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/uuid"
)

const (
	changeFolder  = "_change_data/"
	nullPartition = "__HIVE_DEFAULT_PARTITION__"
	// Folder names only help people to find files, so they are cut to fit file systems and GCS's 1,024-byte names.
	maxFolderName  = 200
	maxFolderTotal = 600
)

var uriScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*:/`)

// NewDataPath returns a unique name for a data file of a partition.
func NewDataPath(partitionColumns []string, values map[string]*string) string {
	return partitionFolders(partitionColumns, values) + "part-" + uuid.NewString() + ".parquet"
}

// NewChangePath returns a unique name for a change file of a partition.
func NewChangePath(partitionColumns []string, values map[string]*string) string {
	return changeFolder + partitionFolders(partitionColumns, values) + "cdc-" + uuid.NewString() + ".parquet"
}

func partitionFolders(columns []string, values map[string]*string) string {
	var folders strings.Builder
	for _, column := range columns {
		value := nullPartition
		if v := lookUp(values, column); v != nil && *v != "" {
			value = escape(*v, "+,")
		}
		folder := shorten(escape(column, "+,"), maxFolderName/2) + "="
		folder += shorten(value, maxFolderName-len(folder))
		if folders.Len()+len(folder) > maxFolderTotal {
			break
		}
		folders.WriteString(folder + "/")
	}
	return folders.String()
}

// shorten cuts escaped text to a length, between escapes.
func shorten(text string, length int) string {
	if len(text) <= length {
		return text
	}
	if i := strings.LastIndexByte(text[:length], '%'); i >= length-2 {
		return text[:i]
	}
	return text[:length]
}

// lookUp finds a column's partition value, whatever the case of its name.
func lookUp(values map[string]*string, column string) *string {
	if v, ok := values[column]; ok {
		return v
	}
	for name, v := range values {
		if strings.EqualFold(name, column) {
			return v
		}
	}
	return nil
}

// escape percent-encodes every byte but letters, digits, "-_.~" and those in keep.
func escape(text, keep string) string {
	const hex = "0123456789ABCDEF"
	out := make([]byte, 0, len(text))
	for i := range len(text) {
		switch b := text[i]; {
		case 'a' <= b && b <= 'z', 'A' <= b && b <= 'Z', '0' <= b && b <= '9',
			b == '-', b == '_', b == '.', b == '~', strings.IndexByte(keep, b) >= 0:
			out = append(out, b)
		default:
			out = append(out, '%', hex[b>>4], hex[b&15])
		}
	}
	return string(out)
}

func encodePath(name string) string { return escape(name, "/=+,") }

// decodePath turns a URI of the log into the name of an object inside the table at root.
func decodePath(root, uri string) (string, error) {
	if uri == "" {
		return "", errors.New("a file has no path")
	}
	name, err := url.PathUnescape(uri)
	if err != nil {
		return "", fmt.Errorf("path %.300q is not a valid URI", uri)
	}
	inside := true
	if strings.HasPrefix(uri, "/") || uriScheme.MatchString(uri) {
		if local, ok := strings.CutPrefix(name, "file:"); ok {
			name = "/" + strings.TrimLeft(local, "/")
		}
		name, inside = strings.CutPrefix(name, strings.TrimSuffix(filepath.ToSlash(root), "/")+"/")
	}
	name = path.Clean(name)
	if !inside || name == "." || name == ".." || strings.HasPrefix(name, "../") || path.IsAbs(name) || strings.ContainsRune(name, 0) {
		return "", fmt.Errorf("path %.300q leads outside the table, which is %w (a shallow clone must be copied in full)", uri, ErrUnsupported)
	}
	return name, nil
}
