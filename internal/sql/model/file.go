package model

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	headerStart, headerEnd = "/*---", "---*/"
	// maxSize bounds a file, and a query with its macros filled in.
	maxSize = 4 << 20
)

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// setting matches, in a comment before the query, what was meant as a header.
	setting    = regexp.MustCompile(`(?mi)^\W*(name|key|partition_by|cluster_by|deletion_vectors|uri|slice|max_loss|incremental|arguments)[ \t]*:`)
	yamlLine   = regexp.MustCompile(`line (\d+): (.*)`)
	unknownKey = regexp.MustCompile(`^field (.*) not found in type \S+$`)
)

// file is a model or a macro as it was written.
type file struct {
	name string
	// path is its place below the folder, without ".sql".
	path []string
	// head has as many line ends before it as the file, and so has body.
	head, body string
	// arguments are a macro's.
	arguments []string
}

// header declares a model's table.
type header struct {
	Name            string           `yaml:"name"`
	Formerly        names            `yaml:"formerly"`
	Description     prose            `yaml:"description"`
	Columns         map[string]prose `yaml:"columns"`
	Key             names            `yaml:"key"`
	PartitionBy     names            `yaml:"partition_by"`
	ClusterBy       names            `yaml:"cluster_by"`
	DeletionVectors bool             `yaml:"deletion_vectors"`
	URI             string           `yaml:"uri"`
	Slice           struct {
		Column string `yaml:"column"`
		Values names  `yaml:"values"`
	} `yaml:"slice"`
	From        names   `yaml:"from"`
	MaxLoss     float64 `yaml:"max_loss"`
	Incremental bool    `yaml:"incremental"`
}

// macroHeader declares a macro's arguments.
type macroHeader struct {
	Description string `yaml:"description"`
	Arguments   names  `yaml:"arguments"`
}

// prose is a description.
type prose string

// UnmarshalYAML refuses a text that YAML would cut short.
func (p *prose) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode || node.Style == 0 && node.LineComment != "" {
		return fmt.Errorf("line %d: put a text that has #, : or brackets between quotes", node.Line)
	}
	*p = prose(strings.TrimSpace(node.Value))
	return nil
}

// names is a list, or one name.
type names []string

// UnmarshalYAML takes each name as it is spelled, even "null".
func (n *names) UnmarshalYAML(node *yaml.Node) error {
	items := node.Content
	if node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{node}
	}
	for _, item := range items {
		if item.Kind != yaml.ScalarNode || item == node && item.Style == 0 && strings.Contains(item.Value, ",") {
			return fmt.Errorf("line %d: write one name, or a list such as [a, b]", item.Line)
		}
		*n = append(*n, item.Value)
	}
	return nil
}

func read(files fs.FS, name string) (file, error) {
	r, err := files.Open(name)
	if err != nil {
		return file{}, err
	}
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, encoding.BOMOverride(transform.Nop)), maxSize+1))
	if err != nil {
		return file{}, fmt.Errorf("%s: %w", name, err)
	}
	if len(data) > maxSize {
		return file{}, fmt.Errorf("%s: it is larger than %d MiB", name, maxSize>>20)
	}
	f := file{name: name, body: lineEnds.Replace(string(data))}
	if at := strings.IndexFunc(f.body, func(r rune) bool { return r == utf8.RuneError || r == 0 }); at >= 0 {
		return f, f.errorAt(at, "it is not UTF-8 text: save it as that")
	}
	return f, f.cutHeader()
}

// cutHeader looks through the comments before the query. One that has a setting, and is not the header, is refused.
func (f *file) cutHeader() error {
	found := false
	for s := (&scan{file: *f}); s.offset < len(s.body); {
		start := s.offset
		if rest, ok := strings.CutPrefix(s.body[start:], headerStart); ok && !found && !strings.HasPrefix(rest, "-") {
			head, body, closed := strings.Cut(rest, headerEnd)
			if !closed {
				return f.errorAt(start, "the header has no end: close it with "+headerEnd)
			}
			found, f.head = true, blank(f.body[:start])+head
			f.body = blank(f.head) + body
			s = &scan{file: *f}
			continue
		}
		piece, _ := s.next()
		if !strings.HasPrefix(piece, "--") && !strings.HasPrefix(piece, "/*") && strings.TrimSpace(piece) != "" {
			break
		}
		if at := setting.FindStringSubmatchIndex(piece); at != nil {
			return f.errorAt(start+at[2], "this would be an ordinary comment: settings go in one header, between "+headerStart+" and "+headerEnd)
		}
	}
	return nil
}

func blank(text string) string { return strings.Repeat("\n", strings.Count(text, "\n")) }

func (f file) at(offset int) string {
	return fmt.Sprintf("%s:%d", f.name, 1+strings.Count(f.body[:offset], "\n"))
}

func (f file) errorAt(offset int, message string) error {
	return errors.New(f.at(offset) + ": " + message)
}

// decode reads the header into a *header or a *macroHeader.
func (f file) decode(into any) error {
	decoder := yaml.NewDecoder(strings.NewReader(f.head))
	decoder.KnownFields(true)
	err := decoder.Decode(into)
	if more := new(yaml.Node); err == nil && decoder.Decode(more) == nil {
		return fmt.Errorf("%s:%d: the header goes on after ---: remove that line", f.name, more.Line)
	}
	if err == nil || errors.Is(err, io.EOF) {
		return nil
	}
	match := yamlLine.FindStringSubmatch(err.Error())
	if match == nil {
		return fmt.Errorf("%s: its header: %w", f.name, err)
	}
	if key := unknownKey.FindStringSubmatch(match[2]); key != nil {
		return fmt.Errorf("%s:%s: the header has the unknown setting %q", f.name, match[1], key[1])
	}
	return fmt.Errorf("%s:%s: the header, which is YAML: %s", f.name, match[1], match[2])
}
