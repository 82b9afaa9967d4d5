package compat_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"
)

func isInternal(path string) bool { return strings.Contains(path+"/", "/internal/") }

var loadPublic = sync.OnceValues(func() ([]*packages.Package, error) {
	all, err := packages.Load(&packages.Config{Dir: root, Mode: packages.NeedName | packages.NeedFiles | packages.NeedImports}, "./...")
	if err != nil {
		return nil, err
	}
	var public []string
	for _, p := range all {
		// The test cache does not see what "go list" reads, and would keep a pass after an edit.
		if _, err := os.ReadDir(p.Dir); err != nil {
			return nil, err
		}
		if p.Name != "main" && !isInternal(p.PkgPath) && !strings.HasPrefix(p.PkgPath, module+"/e2e") {
			public = append(public, p.PkgPath)
		}
	}
	return packages.Load(&packages.Config{Dir: root, Mode: packages.LoadSyntax}, public...)
})

// publicPackages returns the packages that users can import, with their syntax and types.
func publicPackages(t *testing.T) []*packages.Package {
	public, err := loadPublic()
	require.NoError(t, err)
	for _, p := range public {
		require.Empty(t, p.Errors)
	}
	return public
}

// sampleImports type-checks the sources that it holds by import path, in place of real packages.
type sampleImports map[string]string

func (s sampleImports) Import(path string) (*types.Package, error) {
	p, err := s.load(path, s[path])
	return p.Types, err
}

func (s sampleImports) load(path, source string) (*packages.Package, error) {
	p := &packages.Package{PkgPath: path, Fset: token.NewFileSet(), TypesInfo: &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
	}}
	file, err := parser.ParseFile(p.Fset, "sample.go", source, 0)
	if err != nil {
		return p, err
	}
	p.Syntax = []*ast.File{file}
	p.Types, err = (&types.Config{Importer: s}).Check(path, p.Fset, p.Syntax, p.TypesInfo)
	return p, err
}
