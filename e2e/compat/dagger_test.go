package compat_test

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCompatibleDagger(t *testing.T) {
	paths, err := filepath.Glob(root + "/dagger/*.go")
	require.NoError(t, err)
	fileSet := token.NewFileSet()
	var files []*ast.File
	for _, path := range paths {
		if !strings.HasSuffix(path, "_test.go") && !strings.HasSuffix(path, ".gen.go") {
			file, err := parser.ParseFile(fileSet, path, nil, parser.ParseComments)
			require.NoError(t, err)
			files = append(files, file)
		}
	}
	checkBaseline(t, "testdata/dagger.txt", describeDagger(fileSet, files...))
}

// daggerModule is read from syntax alone, since only an engine can generate the types that it imports.
type daggerModule struct {
	surface
	comments  ast.CommentMap
	objects   map[string]*ast.StructType
	functions map[string][]*ast.FuncDecl
}

func describeDagger(fileSet *token.FileSet, files ...*ast.File) surface {
	m := daggerModule{comments: ast.CommentMap{}, objects: map[string]*ast.StructType{}, functions: map[string][]*ast.FuncDecl{}}
	for _, file := range files {
		maps.Copy(m.comments, ast.NewCommentMap(fileSet, file, file.Comments))
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.TypeSpec:
				m.objects[node.Name.Name], _ = node.Type.(*ast.StructType)
			case *ast.FuncDecl:
				if node.Recv != nil && node.Name.IsExported() {
					object := strings.TrimPrefix(types.ExprString(node.Recv.List[0].Type), "*")
					m.functions[object] = append(m.functions[object], node)
				} else if node.Name.Name == "New" {
					m.functions["Atlas"] = append(m.functions["Atlas"], node)
				}
			}
		}
	}
	m.describeObject("Atlas")
	return m.surface
}

// spell writes a type, and describes it if it is one of the module's objects.
func (m *daggerModule) spell(t ast.Expr) string {
	spelled := types.ExprString(t)
	m.describeObject(strings.TrimLeft(spelled, "[]*."))
	return spelled
}

func (m *daggerModule) describeObject(name string) {
	object := m.objects[name]
	if object == nil {
		return
	}
	delete(m.objects, name)
	for _, field := range object.Fields.List {
		for _, fieldName := range field.Names {
			if _, private := m.pragmas(field)["private"]; fieldName.IsExported() && !private {
				m.promise(name+"."+fieldName.Name, "field "+m.spell(field.Type))
			}
		}
	}
	for _, function := range m.functions[name] {
		m.describeFunction(name+"."+function.Name.Name, function)
	}
}

func (m *daggerModule) describeFunction(name string, function *ast.FuncDecl) {
	returns := "nothing"
	if results := function.Type.Results; results != nil && m.spell(results.List[0].Type) != "error" {
		returns = m.spell(results.List[0].Type)
	}
	m.promise(name, "returns "+returns)
	if cache, ok := m.pragmas(function)["cache"]; ok {
		m.promise(name, "cache "+cache)
	}
	required := 0
	for _, param := range function.Type.Params.List {
		fact, pragmas := m.spell(param.Type), m.pragmas(param)
		if fact == "context.Context" {
			continue
		}
		optional := strings.HasPrefix(fact, "...") || pragmas["optional"] == "true"
		for _, key := range []string{"default", "defaultPath", "defaultAddress"} {
			if value, ok := pragmas[key]; ok {
				fact, optional = fact+", "+key+" "+value, true
			}
		}
		for _, argument := range param.Names {
			m.promise(name+"("+argument.Name+")", fact)
			if !optional {
				// Generated clients pass the required arguments by position.
				required++
				m.limit(name, fmt.Sprintf("needs %s as argument %d", argument.Name, required))
			}
		}
	}
}

var pragma = regexp.MustCompile(`(?m)^\s*\+\s*(\w+)(?:=(.*))?$`)

// pragmas returns the "+name=value" lines of a node's comments.
func (m *daggerModule) pragmas(node ast.Node) map[string]string {
	found := map[string]string{}
	for _, comment := range m.comments[node] {
		for _, match := range pragma.FindAllStringSubmatch(comment.Text(), -1) {
			found[match[1]] = cmp.Or(match[2], "true")
		}
	}
	return found
}

func TestDaggerChanges(t *testing.T) {
	const source = `package main
		type Atlas struct {
			// +private
			Secret string
		}
		type Outcome struct{ Code int }
		func New(
			// +default="./cmd"
			main string,
		) *Atlas
		func (m *Atlas) Run(
			ctx context.Context,
			name, lake string,
			// Read everything.
			// +optional
			batch bool,
		) (*Outcome, error)`
	describe := func(t *testing.T, source string) surface {
		fileSet := token.NewFileSet()
		file, err := parser.ParseFile(fileSet, "main.go", source, parser.ParseComments)
		require.NoError(t, err)
		return describeDagger(fileSet, file)
	}
	checkChanges(t, source, describe, []change{
		{"new function", "func New", "func (m *Atlas) Plan(name string) error\nfunc New", ""},
		{"new optional argument", "batch bool,", "batch bool,\n// +optional\nwait string,", ""},
		{"renamed private field", "Secret", "Token", ""},
		{"renamed function", "Run", "Start", "Atlas.Run: returns *Outcome"},
		{"renamed argument", "batch", "full", "Atlas.Run(batch): bool"},
		{"other type", "batch bool", "batch string", "Atlas.Run(batch): bool"},
		{"other default", "./cmd", ".", `Atlas.New(main): string, default "./cmd"`},
		{"new required argument", "batch bool,", "batch bool,\nwait string,", "Atlas.Run ! needs wait"},
		{"no longer optional", "+optional", "", "Atlas.Run ! needs batch"},
		{"other order", "name, lake", "lake, name", "Atlas.Run ! needs lake as argument 1"},
		{"renamed field of a result", "Code", "Status", "Outcome.Code: field int"},
	})
}
