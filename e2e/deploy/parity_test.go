package deploy

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/protocol/launch"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

// function is a function of the Dagger module, as `dagger call` spells it.
type function struct {
	args []string
	doc  string
	// unused lists the arguments that its body ignores.
	unused []string
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

func kebab(name string) string { return strings.ToLower(wordStart.ReplaceAllString(name, "$1-$2")) }

// moduleFunctions reads the module's source, which compiles only where an engine has generated its other half.
func moduleFunctions(t *testing.T) map[string]function {
	t.Helper()
	files, err := filepath.Glob(checkout("dagger", "*.go"))
	require.NoError(t, err)
	functions := map[string]function{}
	for _, path := range slices.DeleteFunc(files, func(path string) bool { return strings.HasSuffix(path, ".gen.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		require.NoError(t, err)
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && f.Name.IsExported() {
				functions[kebab(f.Name.Name)] = describe(f)
			}
		}
	}
	return functions
}

func describe(decl *ast.FuncDecl) function {
	used := map[string]bool{}
	ast.Inspect(decl.Body, func(n ast.Node) bool {
		if name, ok := n.(*ast.Ident); ok {
			used[name.Name] = true
		}
		return true
	})
	f := function{doc: decl.Doc.Text()}
	for _, field := range decl.Type.Params.List {
		for _, name := range field.Names {
			if types.ExprString(field.Type) != "context.Context" {
				f.args = append(f.args, kebab(name.Name))
			}
			if !used[name.Name] {
				f.unused = append(f.unused, name.Name)
			}
		}
	}
	return f
}

var (
	listedCommand = regexp.MustCompile(`(?m)^  ([a-z][a-z-]*) `)
	listedFlag    = regexp.MustCompile(`(?m)^ +(?:-\w, )?--([a-z-]+)`)
)

// help returns a command's subcommands, and its own flags, from the binary.
func help(t *testing.T, s *launch.Session, command ...string) (subcommands, flags []string) {
	t.Helper()
	exit, err := s.Command(t.Context(), launch.Command{Line: append(launch.Line(slices.Clone(command)), "--help")})
	require.NoError(t, err)
	require.NoError(t, exit.Err())
	section := func(heading string, item *regexp.Regexp) (names []string) {
		_, text, _ := strings.Cut(exit.Stdout, "\n"+heading+":\n")
		text, _, _ = strings.Cut(text, "\n\n")
		for _, match := range item.FindAllStringSubmatch(text, -1) {
			if name := match[1]; name != "help" && name != "completion" {
				names = append(names, name)
			}
		}
		return names
	}
	return section("Available Commands", listedCommand), section("Flags", listedFlag)
}

// asArguments gives flags the names that they have in the module, where a Go keyword cannot be one.
func asArguments(flags []string) []string {
	args := slices.Clone(flags)
	if i := slices.Index(args, "select"); i >= 0 {
		args[i] = "blocks"
	}
	return args
}

// In production only CI writes, and CI goes through the module.
func TestEveryCommandAndFlagIsReachableThroughDagger(t *testing.T) {
	t.Parallel()
	functions, s := moduleFunctions(t), newHost(t).session(t, false)
	manual := read(t, checkout("docs", "dagger.md"))
	commands, global := help(t, s)
	require.Subset(t, commands, []string{"run", "table"})
	for _, command := range commands {
		_, flags := help(t, s, command)
		f, named := functions[command]
		// The function table returns an object with a function export, and neither stands for the command.
		if !named || command == "table" || command == "export" {
			assert.Contains(t, manual, "`"+command, "give the command a function in dagger/, or list it under exec in docs/dagger.md")
			continue
		}
		// A function that prints cannot return a file too: try-exec does.
		flags = slices.DeleteFunc(flags, func(flag string) bool { return flag == "out" })
		assert.Subset(t, f.args, append(asArguments(flags), "lake"), "the function %s in dagger/ lacks a flag of the command", command)
	}

	_, flags := help(t, s, "run")
	require.Contains(t, flags, "batch")
	// try-run leaves the JSON in summary.json.
	flags = slices.DeleteFunc(append(flags, global...), func(flag string) bool { return flag == "json" })
	assert.ElementsMatch(t, append(asArguments(flags), "pipeline", "source-dir"), functions["run"].args)
	assert.Equal(t, functions["run"].args, functions["try-run"].args)

	// A dry run hands the options on as flags.
	var o schedule.Options
	for _, field := range reflect.ValueOf(&o).Elem().Fields() {
		require.True(t, slices.ContainsFunc([]string{`true`, `1`, `"x"`, `["x"]`}, func(value string) bool {
			return json.Unmarshal([]byte(value), field.Addr().Interface()) == nil
		}))
	}
	spelled := []string{"lake", "source"}
	for _, arg := range launch.RunLine(o)[1:] {
		flag, _, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		spelled = append(spelled, flag)
	}
	assert.ElementsMatch(t, flags, spelled, "launch.RunLine")
}

func TestEveryFunctionUsesItsArgumentsAndIsInTheManual(t *testing.T) {
	manual := read(t, checkout("docs", "dagger.md"))
	for name, f := range moduleFunctions(t) {
		assert.Empty(t, f.unused, name)
		if name != "new" {
			assert.Contains(t, manual, "`"+name)
		}
		for _, arg := range f.args {
			assert.Contains(t, manual, "--"+arg, name)
		}
	}
}

// Dagger answers a second call with the same arguments from its cache, however the data has changed.
func TestFunctionsThatTouchALakeAreNeverCached(t *testing.T) {
	functions := moduleFunctions(t)
	require.Contains(t, functions["run"].args, "lake")
	for name, f := range functions {
		if name != "new" && slices.Contains(f.args, "lake") || name == "rows" || name == "export" {
			assert.Contains(t, f.doc, `+cache="never"`, name)
		}
	}
}

// An argument with the name of one of Dagger's own flags makes the function unusable from the command line.
// One that is a Go keyword in lower case breaks the code that Dagger generates, and so every function.
func TestNoArgumentClashesWithDaggersFlags(t *testing.T) {
	taken := strings.Fields(`allow-llm auto-apply cloud debug dot-focus-field dot-output dot-show-internal eager-runtime help id
		interactive interactive-command json lock mod no-exit no-mod output progress quiet scale-out silent verbose web workdir x-release`)
	for name, f := range moduleFunctions(t) {
		for _, arg := range f.args {
			assert.NotContains(t, taken, arg, name)
			assert.False(t, token.IsKeyword(arg), "%s --%s", name, arg)
		}
	}
}

// The engine uploads only what dagger.json names, so a new import would break the module and nothing else.
func TestModuleIncludesThePackagesThatItImports(t *testing.T) {
	t.Parallel()
	var config struct {
		EngineVersion string
		Include       []string
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, checkout("dagger.json"))), &config))
	listed := must(t, checkout(), nil, "go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "./internal/protocol/launch")
	for path := range strings.FieldsSeq(listed) {
		assert.Contains(t, config.Include, strings.TrimPrefix(path, "github.com/atlas/atlas/"))
	}
	assert.Contains(t, read(t, checkout(".github", "scripts", "install-dagger")), "DAGGER_VERSION="+strings.TrimPrefix(config.EngineVersion, "v")+" ")

	// The engine's own Go compiles the module, and refuses a newer go line in either file.
	goLine := regexp.MustCompile(`(?m)^go .*$`)
	assert.Equal(t, goLine.FindString(read(t, checkout("dagger", "go.mod"))), goLine.FindString(read(t, checkout("go.mod"))))
}
