package compat_test

import (
	"fmt"
	"go/types"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"
)

func TestCompatibleAPI(t *testing.T) {
	checkBaseline(t, "testdata/api.txt", describeAPI(publicPackages(t)))
}

// opaqueMethods return internal types that users cannot use.
var opaqueMethods = []string{"Definition", "Delivery", "Replica"}

type api struct {
	surface
	// names holds the public name of each exported type, which for an internal type is that of its alias.
	names map[*types.TypeName]string
}

func describeAPI(public []*packages.Package) surface {
	a := api{names: map[*types.TypeName]string{}}
	exported := map[string]types.Object{}
	for _, p := range public {
		path, scope := strings.TrimPrefix(p.PkgPath, module+"/"), p.Types.Scope()
		// A folder of tests may have a doc.go, and a package may be imported only for what it registers.
		if scope.Len() > 0 || len(p.Types.Imports()) > 0 {
			a.promise(path, "package "+p.Types.Name())
		}
		for _, name := range scope.Names() {
			object := scope.Lookup(name)
			if !object.Exported() {
				continue
			}
			exported[path+"."+name] = object
			_, isType := object.(*types.TypeName)
			if named, ok := types.Unalias(object.Type()).(*types.Named); isType && ok && (named.Obj() == object || isInternal(named.String())) {
				a.names[named.Obj()] = path + "." + name
			}
		}
	}
	for name, object := range exported {
		switch object := object.(type) {
		case *types.Const:
			a.promise(name, "const "+a.spell(object.Type())+" = "+object.Val().ExactString())
		case *types.Var:
			a.promise(name, "var "+a.spell(object.Type()))
		case *types.Func:
			a.promise(name, a.spell(object.Type()))
		case *types.TypeName:
			a.describeType(name, types.Unalias(object.Type()))
		}
	}
	return a.surface
}

func (a *api) describeType(name string, t types.Type) {
	if spelled := a.spell(t); spelled != name {
		a.promise(name, "alias of "+spelled)
	}
	if named, ok := t.(*types.Named); ok && named.TypeParams() != nil {
		a.promise(name, "generic"+a.spellTypeParams(named.TypeParams()))
	}
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		a.promise(name, "struct")
		a.describeFields(name, t, underlying)
	case *types.Interface:
		a.promise(name, "interface")
		methods := slices.Collect(underlying.Methods())
		if !slices.ContainsFunc(methods, func(m *types.Func) bool { return !m.Exported() }) {
			a.promise(name, "users can implement it")
			for _, m := range methods {
				a.limit(name, "needs the method "+m.Name())
			}
		}
	default:
		a.promise(name, a.spell(underlying))
	}
	if types.Comparable(t) {
		a.promise(name, "comparable")
	}
	a.describeMethods(name, t)
	a.describeMethods("(*"+name+")", types.NewPointer(t))
}

// describeFields includes the fields that embedded structs bring.
func (a *api) describeFields(name string, outer types.Type, fields *types.Struct) {
	for field := range fields.Fields() {
		if visible, _, _ := types.LookupFieldOrMethod(outer, true, field.Pkg(), field.Name()); visible != field {
			continue
		}
		if field.Exported() {
			a.promise(name+"."+field.Name(), "field "+a.spell(field.Type()))
		}
		if inner, ok := pointee(field.Type()).Underlying().(*types.Struct); ok && field.Embedded() && inner != fields {
			a.describeFields(name, outer, inner)
		}
	}
}

func (a *api) describeMethods(name string, t types.Type) {
	for method := range types.NewMethodSet(t).Methods() {
		m := method.Obj().(*types.Func)
		if !m.Exported() {
			continue
		}
		spelled := a.spell(m.Type())
		if results := m.Signature().Results(); slices.Contains(opaqueMethods, m.Name()) && results.Len() == 1 && isInternal(results.At(0).Type().String()) {
			spelled = "func(" + a.spellTuple(m.Signature().Params()) + ") opaque"
		}
		a.promise(name+"."+m.Name(), spelled)
	}
	// The spelling of an opaque result does not say that it is the one that an interface asks for.
	for other, otherName := range a.names {
		if i, ok := other.Type().Underlying().(*types.Interface); ok && otherName != name && types.Implements(t, i) {
			a.promise(name, "implements "+otherName)
		}
	}
}

func pointee(t types.Type) types.Type {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		return pointer.Elem()
	}
	return t
}

// spell writes a type without what a caller cannot notice: aliases, and the names of parameters.
func (a *api) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Basic:
		return types.Typ[t.Kind()].Name()
	case *types.Pointer:
		return "*" + a.spell(t.Elem())
	case *types.Slice:
		return "[]" + a.spell(t.Elem())
	case *types.Map:
		return "map[" + a.spell(t.Key()) + "]" + a.spell(t.Elem())
	case *types.TypeParam:
		return fmt.Sprint("T", t.Index())
	case *types.Signature:
		params := a.spellTuple(t.Params())
		if t.Variadic() {
			params += "..."
		}
		return strings.TrimSuffix("func"+a.spellTypeParams(t.TypeParams())+"("+params+") ("+a.spellTuple(t.Results())+")", " ()")
	case *types.Named:
		name, public := a.names[t.Obj()]
		if !public {
			name, _, _ = strings.Cut(t.String(), "[")
		}
		if t.TypeArgs() != nil {
			name += "[" + join(t.TypeArgs().Types(), a.spell) + "]"
		}
		return name
	default:
		return t.String()
	}
}

func (a *api) spellTuple(tuple *types.Tuple) string {
	return join(tuple.Variables(), func(v *types.Var) string { return a.spell(v.Type()) })
}

func (a *api) spellTypeParams(params *types.TypeParamList) string {
	if params == nil {
		return ""
	}
	return "[" + join(params.TypeParams(), func(p *types.TypeParam) string { return a.spell(p.Constraint()) }) + "]"
}

func join[T any](items iter.Seq[T], spell func(T) string) string {
	var spelled []string
	for item := range items {
		spelled = append(spelled, spell(item))
	}
	return strings.Join(spelled, ", ")
}

func TestAPIChanges(t *testing.T) {
	imports := sampleImports{
		"m/internal/a": "package a; type Block interface{ Kind() string }",
		"m/internal/b": "package b; type Block interface{ Kind() string; Plan() }",
	}
	const source = `package p
		import def "m/internal/a"
		const Limit = 1
		type Options struct{ Name string }
		func (Options) Definition() def.Block { return nil }
		type Writer interface{ Write(rows []byte) error }
		type Sealed interface{ sealed() }
		func Open(name string, with ...Options) {}`
	describe := func(t *testing.T, source string) surface {
		p, err := imports.load("p", source)
		require.NoError(t, err)
		return describeAPI([]*packages.Package{p})
	}
	checkChanges(t, source, describe, []change{
		{"new field", "Name string", "Name string; Size int", ""},
		{"new interface", "const", "type Reader interface{ Read() }; const", ""},
		{"new method of a sealed interface", "sealed()", "sealed(); Close()", ""},
		{"renamed parameter", "rows []byte", "data []uint8", ""},
		{"moved opaque type", "internal/a", "internal/b", ""},
		{"renamed function", "Open", "New", "p.Open: func"},
		{"no longer variadic", "...Options", "[]Options", "p.Open: func"},
		{"other constant", "= 1", "= 2", "p.Limit: const"},
		{"other field type", "Name string", "Name int", "p.Options.Name: field string"},
		{"no longer comparable", "Name string", "Name string; tags []string", "p.Options: comparable"},
		{"pointer receiver", "(Options)", "(*Options)", "p.Options.Definition"},
		{"new method of an interface", "error }", "error; Close() }", "p.Writer ! needs the method Close"},
		{"newly sealed", "error }", "error; sealed() }", "p.Writer: users can implement it"},
	})
}
