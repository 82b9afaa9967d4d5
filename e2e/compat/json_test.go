package compat_test

import (
	"cmp"
	"go/types"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"
)

func TestCompatibleJSON(t *testing.T) {
	public := publicPackages(t)
	cli := slices.IndexFunc(public, func(p *packages.Package) bool { return p.PkgPath == module+"/cli" })
	require.NotEqual(t, -1, cli)
	s := shapes{t: t}
	var silent []string
	for name, command := range findCommands(t, public[cli]) {
		for _, printed := range command.prints {
			s.describe(name+" prints $", printed)
		}
		for _, read := range command.reads {
			s.describe(name+" reads $", read)
		}
		if len(command.prints) == 0 && !command.group {
			silent = append(silent, name)
		}
	}
	// These print a table's own columns. cli/testdata/compatible.txtar has the fields that they add.
	assert.ElementsMatch(t, []string{"sql", "table read", "table changes"}, silent, "every other command must give its JSON to printJSON")
	checkBaseline(t, "testdata/json.txt", s.surface)
}

// shapes describes Go types as encoding/json writes them, by path and without any Go name.
type shapes struct {
	surface
	t       *testing.T
	parents []types.Type
}

func (s *shapes) describe(path string, t types.Type) {
	if slices.ContainsFunc(s.parents, func(parent types.Type) bool { return types.Identical(parent, t) }) {
		s.promise(path, "recursive")
		return
	}
	s.parents = append(s.parents, t)
	defer func() { s.parents = s.parents[:len(s.parents)-1] }()

	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		s.limitOutput(path, "may be null")
		s.describe(path, pointer.Elem())
		return
	}
	methods := types.NewMethodSet(types.NewPointer(t))
	switch {
	case types.Unalias(t).String() == "time.Time":
		s.promise(path, "string, a time")
	case methods.Lookup(nil, "MarshalJSON") != nil || methods.Lookup(nil, "UnmarshalJSON") != nil:
		s.t.Errorf("%s: %s has its own JSON encoding, which this test must be told", path, t)
	case methods.Lookup(nil, "MarshalText") != nil:
		s.promise(path, "string")
	default:
		s.describeUnderlying(path, t.Underlying())
	}
}

func (s *shapes) describeUnderlying(path string, t types.Type) {
	switch t := t.(type) {
	case *types.Basic:
		kinds := map[types.BasicInfo]string{types.IsBoolean: "boolean", types.IsInteger: "integer", types.IsFloat: "number", types.IsString: "string"}
		s.promise(path, kinds[t.Info()&^types.IsUnsigned])
	case *types.Struct:
		s.promise(path, "object")
		for name, field := range jsonFields(t) {
			if slices.Contains(field.options, "omitempty") || slices.Contains(field.options, "omitzero") {
				s.limitOutput(path+"."+name, "may be absent")
				field.Type = pointee(field.Type)
			}
			if slices.Contains(field.options, "string") {
				field.Type = types.Typ[types.String]
			}
			s.describe(path+"."+name, field.Type)
		}
	case *types.Map:
		s.promise(path, "object")
		s.describe(path+".*", t.Elem())
	case interface{ Elem() types.Type }:
		if types.Identical(t.(types.Type), types.NewSlice(types.Typ[types.Byte])) {
			s.promise(path, "string, base64")
			return
		}
		s.promise(path, "array")
		s.describe(path+"[]", t.Elem())
	default:
		s.t.Errorf("%s: %s hides the fields from this test: use a concrete type", path, t)
	}
}

// limitOutput is limit for what is printed. In what is read, any field may be null or absent.
func (s *shapes) limitOutput(path, fact string) {
	if !strings.Contains(path, " reads $") {
		s.limit(path, fact)
	}
}

type jsonField struct {
	types.Type
	options []string
}

// jsonFields returns a struct's fields by JSON name. Its own hide those of the structs that it embeds,
// and a name that two of those bring is left out.
func jsonFields(t *types.Struct) map[string]jsonField {
	own, promoted := map[string]jsonField{}, map[string]jsonField{}
	var ambiguous []string
	for i, field := range slices.Collect(t.Fields()) {
		tag := reflect.StructTag(t.Tag(i)).Get("json")
		name, options, _ := strings.Cut(tag, ",")
		embedded, isStruct := pointee(field.Type()).Underlying().(*types.Struct)
		switch {
		case tag == "-":
		case field.Embedded() && isStruct && name == "":
			for name, inner := range jsonFields(embedded) {
				if _, taken := promoted[name]; taken {
					ambiguous = append(ambiguous, name)
				}
				if pointee(field.Type()) != field.Type() {
					inner.options = append(inner.options, "omitempty")
				}
				promoted[name] = inner
			}
		case field.Exported():
			own[cmp.Or(name, field.Name())] = jsonField{field.Type(), strings.Split(options, ",")}
		}
	}
	maps.DeleteFunc(promoted, func(name string, _ jsonField) bool { return slices.Contains(ambiguous, name) })
	maps.Copy(promoted, own)
	return promoted
}

func TestJSONChanges(t *testing.T) {
	const source = `package p
		type header struct{ ID string 'json:"id"' }
		type block struct{ Rows int 'json:"rows"'; Note string 'json:"note,omitempty"' }
		type Output struct{ header; Blocks []block 'json:"blocks"' }`
	describe := func(t *testing.T, source string) surface {
		p, err := sampleImports{}.load("p", strings.ReplaceAll(source, "'", "`"))
		require.NoError(t, err)
		s := shapes{t: t}
		s.describe("$", p.Types.Scope().Lookup("Output").Type())
		return s.surface
	}
	checkChanges(t, source, describe, []change{
		{"new field", "header;", "header; Size *int;", ""},
		{"other Go names", "header", "Start", ""},
		{"wider integer", "Rows int", "Rows int64", ""},
		{"no longer embedded", "header;", `ID string 'json:"id"';`, ""},
		{"always present", ",omitempty", "", ""},
		{"renamed field", `"rows"`, `"count"`, "$.blocks[].rows: integer"},
		{"other type", "Rows int", "Rows string", "$.blocks[].rows: integer"},
		{"quoted number", `"rows"`, `"rows,string"`, "$.blocks[].rows: integer"},
		{"hidden field", `"id"`, `"-"`, "$.id: string"},
		{"nested", "header;", `header 'json:"header"';`, "$.id: string"},
		{"object for array", "[]block", "map[string]block", "$.blocks: array"},
		{"newly absent", `"rows"`, `"rows,omitempty"`, "$.blocks[].rows ! may be absent"},
		{"newly null", "Rows int", "Rows *int", "$.blocks[].rows ! may be null"},
	})
}
