package compat_test

import (
	"go/ast"
	"go/constant"
	"go/types"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/types/typeutil"
)

const cobraCommand = "github.com/spf13/cobra.Command"

// command holds the types that a command's code prints and reads as JSON.
type command struct {
	prints, reads []types.Type
	group         bool
}

// commandFinder follows the source of package cli from the root command, and knows within which command it is.
type commandFinder struct {
	info *types.Info
	// sources holds the body of each function, and the value of each variable that is a command.
	sources map[types.Object]ast.Node
	open    map[types.Object]bool
	// unreached holds the calls that print or read JSON, until a command is found to make them.
	unreached map[*ast.CallExpr]bool
	commands  map[string]*command
}

// findCommands returns the commands by their whole names, such as "table show".
func findCommands(t *testing.T, cli *packages.Package) map[string]*command {
	f := commandFinder{
		info: cli.TypesInfo, sources: map[types.Object]ast.Node{}, open: map[types.Object]bool{},
		unreached: map[*ast.CallExpr]bool{}, commands: map[string]*command{},
	}
	for _, file := range cli.Syntax {
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.FuncDecl:
				f.sources[f.info.Defs[node.Name]] = node.Body
			case *ast.AssignStmt:
				if variable := f.commandVariable(node.Lhs[0]); variable != nil {
					f.sources[variable] = node.Rhs[0]
				}
			case *ast.CallExpr:
				if value, _ := f.jsonValue(node); value != nil {
					f.unreached[node] = true
				}
			}
		}
	}
	for object := range f.sources {
		if _, function := object.(*types.Func); function && object.Name() == "root" {
			f.follow("", object)
		}
	}
	for call := range f.unreached {
		t.Errorf("%s: cannot tell which command this JSON belongs to", cli.Fset.Position(call.Pos()))
	}
	return f.commands
}

func (f *commandFinder) follow(name string, object types.Object) {
	if source := f.sources[object]; source != nil && !f.open[object] {
		f.open[object] = true
		f.visit(name, source)
		delete(f.open, object)
	}
}

func (f *commandFinder) visit(name string, within ast.Node) {
	if word := f.declaredCommand(within); word != "" {
		if parent := f.commands[name]; parent != nil {
			parent.group = true
		}
		name = strings.TrimSpace(name + " " + word)
		f.commands[name] = &command{}
	}
	ast.Inspect(within, func(node ast.Node) bool {
		if node != within && f.declaredCommand(node) != "" {
			f.visit(name, node)
			return false
		}
		// A command in a variable gets its place in the tree where it is returned, or listed as a subcommand.
		var placed []ast.Expr
		switch node := node.(type) {
		case *ast.AssignStmt:
			return f.commandVariable(node.Lhs[0]) == nil
		case *ast.ReturnStmt:
			placed = node.Results
		case *ast.Ident:
			if function, ok := f.info.Uses[node].(*types.Func); ok {
				f.follow(name, function.Origin())
			}
		case *ast.CallExpr:
			if signature, ok := f.info.TypeOf(node.Fun).(*types.Signature); ok && signature.Variadic() {
				placed = node.Args
			}
			f.record(name, node)
		}
		for _, expr := range placed {
			f.follow(name, f.commandVariable(expr))
		}
		return true
	})
}

func (f *commandFinder) record(name string, call *ast.CallExpr) {
	value, printed := f.jsonValue(call)
	c := f.commands[name]
	switch {
	case value == nil || c == nil:
		return
	case printed:
		c.prints = append(c.prints, f.info.TypeOf(value))
	default:
		c.reads = append(c.reads, f.info.TypeOf(value))
	}
	delete(f.unreached, call)
}

// jsonValue returns what a call prints or reads as JSON, or nil.
func (f *commandFinder) jsonValue(call *ast.CallExpr) (value ast.Expr, printed bool) {
	if callee, ok := typeutil.Callee(f.info, call).(*types.Func); ok {
		switch callee.FullName() {
		case module + "/cli.printJSON":
			return call.Args[len(call.Args)-1], true
		case "(*encoding/json.Decoder).Decode", "encoding/json.Unmarshal":
			return call.Args[len(call.Args)-1], false
		}
	}
	return nil, false
}

// declaredCommand returns "show" for cobra.Command{Use: "show TABLE"}, and for a call that makes a command from "show".
func (f *commandFinder) declaredCommand(node ast.Node) string {
	var use ast.Expr
	switch node := node.(type) {
	case *ast.CompositeLit:
		for _, element := range node.Elts {
			if pair, ok := element.(*ast.KeyValueExpr); ok && f.isCommand(node) && types.ExprString(pair.Key) == "Use" {
				use = pair.Value
			}
		}
	case *ast.CallExpr:
		if f.isCommand(node) && len(node.Args) > 0 {
			use = node.Args[0]
		}
	}
	value := f.info.Types[use].Value
	if value == nil || value.Kind() != constant.String {
		return ""
	}
	word, _, _ := strings.Cut(constant.StringVal(value), " ")
	return word
}

func (f *commandFinder) commandVariable(expr ast.Expr) types.Object {
	if name, ok := expr.(*ast.Ident); ok && f.isCommand(name) {
		return f.info.ObjectOf(name)
	}
	return nil
}

func (f *commandFinder) isCommand(expr ast.Expr) bool {
	t := f.info.TypeOf(expr)
	return t != nil && pointee(t).String() == cobraCommand
}
