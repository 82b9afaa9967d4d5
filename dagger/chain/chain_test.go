package chain_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"dagger.io/dagger"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/atlas/atlas/dagger/chain"
	"github.com/atlas/atlas/internal/protocol/launch"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

const graph = `{"format": 1, "pipelines": [{"name": "p", "blocks": [
	{"id": "files", "kind": "ingest", "uses_source": true},
	{"id": "db", "kind": "replicate", "secrets": ["URL"]}]}]}`

// recorder stands in for an engine. An object's ID stands for the calls that made it, so that a test can read a container's recipe.
type recorder struct {
	mutex   sync.Mutex
	recipes []string
	// execs holds the recipe of each container that ran.
	execs []string
}

func (*recorder) Host() string { return "recorder" }
func (*recorder) Close() error { return nil }

var recordedID = regexp.MustCompile(`id-(\d+)`)

func (r *recorder) expand(text string) string {
	return recordedID.ReplaceAllStringFunc(text, func(id string) string {
		var i int
		_, _ = fmt.Sscanf(id, "id-%d", &i)
		return r.recipes[i]
	})
}

func (r *recorder) Do(request *http.Request) (*http.Response, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	var body struct{ Query string }
	if err := json.NewDecoder(request.Body).Decode(&body); err != nil {
		return nil, err
	}
	document, err := parser.ParseQuery(&ast.Source{Input: body.Query})
	if err != nil {
		return nil, err
	}
	var fields []*ast.Field
	var recipe string
	for set := document.Operations[0].SelectionSet; len(set) > 0; {
		switch s := set[0].(type) {
		case *ast.InlineFragment:
			set = s.SelectionSet
		case *ast.Field:
			fields, set, recipe = append(fields, s), s.SelectionSet, recipe+" "+s.Name
			for _, arg := range slices.SortedFunc(slices.Values(s.Arguments), func(a, b *ast.Argument) int { return strings.Compare(a.Name, b.Name) }) {
				recipe += " " + arg.Name + "=" + r.expand(strings.NewReplacer(`"`, "", `\`, "").Replace(arg.Value.String()))
			}
		}
	}
	answer := r.answer(fields[len(fields)-1].Name, recipe)
	for _, field := range slices.Backward(fields) {
		answer = fmt.Sprintf(`{%q: %s}`, field.Alias, answer)
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewBufferString(`{"data": ` + answer + `}`))}, nil
}

func (r *recorder) answer(field, recipe string) string {
	switch field {
	case "exitCode":
		r.execs = append(r.execs, recipe)
		return "0"
	case "contents":
		if strings.Contains(recipe, "--graph") {
			return fmt.Sprintf("%q", graph)
		} else if strings.Contains(recipe, "path=go.mod") {
			return `"module example.com/team"`
		}
		return `"{}"`
	case "stdout":
		return `"/src/cmd/team/main.go\n/src/models/[a].sql\n"`
	case "stderr", "version":
		return `""`
	case "exists":
		return fmt.Sprint(strings.Contains(recipe, "trusting") || strings.Contains(recipe, "path=go.mod"))
	case "entrypoint":
		if strings.Contains(recipe, "bare") {
			return "[]"
		}
		return `["/atlas"]`
	case "digest":
		return `"sha256:0123456789abcdef"`
	case "endpoint":
		return `"http://emulator:4443"`
	default:
		r.recipes = append(r.recipes, recipe)
		return fmt.Sprintf(`"id-%d"`, len(r.recipes)-1)
	}
}

func newChain(t *testing.T, c chain.Config) (*chain.Chain, *recorder) {
	t.Helper()
	r := &recorder{}
	client, err := dagger.Connect(t.Context(), dagger.WithConn(r))
	require.NoError(t, err)
	c.Project, c.Main = "project", "./cmd/team"
	made, err := chain.New(client, c)
	require.NoError(t, err)
	return made, r
}

// block returns the recipe of the container in which a block ran.
func block(t *testing.T, c chain.Config, p chain.Place, kind, id string) string {
	t.Helper()
	made, r := newChain(t, c)
	_, err := made.Block(t.Context(), p, kind, "", id, "", schedule.Options{})
	require.NoError(t, err)
	return r.execs[len(r.execs)-1]
}

// Dagger does not run a container again whose recipe it has seen, although the lake has changed.
func TestSameCallRunsAgain(t *testing.T) {
	first, second := block(t, chain.Config{}, chain.Place{}, "ingest", "files"), block(t, chain.Config{}, chain.Place{}, "ingest", "files")
	assert.NotEqual(t, first, second)
	// The rest, the build included, may come from the cache.
	call := regexp.MustCompile(`name=ATLAS_CALL value=\w+ withExec`)
	assert.Equal(t, call.ReplaceAllString(first, ""), call.ReplaceAllString(second, ""))
}

func TestContainerGetsWhatItsBlockUses(t *testing.T) {
	config := chain.Config{GoogleCredentials: "google-secret", Secrets: []chain.Named{{Name: "URL", Value: "url-secret"}}}
	folder := block(t, config, chain.Place{Source: "./data/"}, "ingest", "files")
	assert.Regexp(t, `withMountedDirectory path=/source source= node id=project directory path=data `, folder)
	assert.Regexp(t, `withMountedCache cache= cacheVolume key=atlas-lakes-example.com/team id path=/volumes `, folder)
	assert.NotContains(t, folder, "-secret")

	bucket := block(t, config, chain.Place{Source: "gs://b/s"}, "ingest", "files")
	assert.Regexp(t, `withMountedSecret path=(\S+) source= node id=google-secret .*name=GOOGLE_APPLICATION_CREDENTIALS`, bucket)
	assert.NotContains(t, bucket, "url-secret")
	assert.NotContains(t, bucket, "path=/source")

	sink := block(t, config, chain.Place{Source: "gs://b/s"}, "replicate", "db")
	assert.Contains(t, sink, "withSecretVariable name=URL secret= node id=url-secret")
	assert.NotContains(t, sink, "google-secret")
}

func TestServicesAndVariablesReachTheContainers(t *testing.T) {
	recipe := block(t, chain.Config{
		GCSEmulator: "emulator", Services: []chain.Named{{Name: "db", Value: "database"}}, Env: []chain.Named{{Name: "A", Value: "b"}},
	}, chain.Place{Lake: "gs://b/l"}, "ingest", "files")
	assert.Regexp(t, `withServiceBinding alias=db service=[ a-z=]*id=database start`, recipe)
	assert.Contains(t, recipe, "name=STORAGE_EMULATOR_HOST value=http://emulator:4443")
	assert.Contains(t, recipe, "name=A value=b")
	assert.NotContains(t, recipe, "atlas-lake")
}

func TestImagesAndBinaryCanBeReplaced(t *testing.T) {
	const build, certificates = ",go,build,", "path=/etc/ssl/certs/ca-certificates.crt"
	for name, c := range map[string]struct {
		config     chain.Config
		has, lacks []string
	}{
		"default": {has: []string{chain.BuilderImage, chain.RuntimeImage, build, "./cmd/team", "atlas-go-build", certificates, "value=files-0123456789ab "}},
		"mirrors": {
			chain.Config{Builder: "my-go", Runtime: "my-slim", Revision: "abc"},
			[]string{"my-go", "my-slim", build, certificates, "name=ATLAS_REVISION value=abc"}, []string{"from address"},
		},
		"binary":                        {chain.Config{Binary: "my-file", Runtime: "trusting"}, []string{"my-file"}, []string{build, certificates, "from address", "ATLAS_REVISION"}},
		"binary on the default runtime": {chain.Config{Binary: "my-file"}, []string{chain.RuntimeImage, certificates}, []string{chain.BuilderImage}},
		"private CA":                    {chain.Config{Image: "my-image", Certificates: "my-ca"}, []string{"path=/etc/ssl/certs/atlas-private.pem source= node id=my-ca"}, nil},
		"image":                         {chain.Config{Image: "my-image"}, []string{"my-image", "useEntrypoint=true"}, []string{build, "from address", "withFile"}},
	} {
		recipe := block(t, c.config, chain.Place{}, "ingest", "files")
		for _, text := range c.has {
			assert.Contains(t, recipe, text, name)
		}
		for _, text := range c.lacks {
			assert.NotContains(t, recipe, text, name)
		}
	}
}

func TestOnlyWhatTheBuildNeedsReachesIt(t *testing.T) {
	recipe := block(t, chain.Config{}, chain.Place{}, "ingest", "files")
	assert.Regexp(t, `path=/src source= node id=project filter include=\[\S*go.mod\S*,cmd/team/main.go,models/\[a\].sql\] `, recipe)
}

func TestCloudSQLIsReachedThroughItsProxy(t *testing.T) {
	config := chain.Config{GoogleCredentials: "google-secret", CloudSQL: []chain.CloudSQL{{Name: "db", Instance: "acme:europe-west1:main", IAM: true}}}
	assert.Regexp(t, `withServiceBinding alias=db .*cloud-sql-proxy.*id=google-secret .*--auto-iam-authn,acme:europe-west1:main\]`,
		block(t, config, chain.Place{}, "replicate", "db"))
	for want, change := range map[string]func(){
		"needs --google-credentials": func() { config.GoogleCredentials, config.CloudSQL[0].Instance = "", "a:b:c" },
		"PROJECT:REGION:INSTANCE":    func() { config.CloudSQL[0].Instance = "--token=x" },
	} {
		change()
		made, _ := newChain(t, config)
		_, err := made.Run(t.Context(), chain.Place{}, nil, schedule.Options{})
		require.ErrorContains(t, err, want)
	}
}

func TestPublishedImageHoldsNothingOfTheCaller(t *testing.T) {
	made, r := newChain(t, chain.Config{
		GoogleCredentials: "private", GCSEmulator: "private", Secrets: []chain.Named{{Name: "URL", Value: "private"}}, Env: []chain.Named{{Name: "A", Value: "private"}},
	})
	id, err := made.Image(t.Context())
	require.NoError(t, err)
	assert.Contains(t, r.expand(id), "withEntrypoint")
	assert.NotContains(t, r.expand(id), "private")
}

func TestMistakesAreRefused(t *testing.T) {
	_, err := chain.New(nil, chain.Config{Image: "a", Binary: "b"})
	require.ErrorContains(t, err, "without --binary")
	_, err = chain.New(nil, chain.Config{Secrets: []chain.Named{{Name: "postgres://me:s3cr3t@db"}}})
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "s3cr3t")

	made, _ := newChain(t, chain.Config{Image: "bare"})
	for place, want := range map[chain.Place]string{
		{}: "--image has no entrypoint", {Source: "../data"}: "--source-dir", {Source: "a/../../b"}: "--source-dir", {Source: "s3://b"}: "must be gs://",
	} {
		_, err = made.Run(t.Context(), place, nil, schedule.Options{})
		require.ErrorContains(t, err, want)
		assert.Equal(t, 2, launch.AsFailure(err).Code)
	}
}

func TestTryRunTurnsAFailureIntoFiles(t *testing.T) {
	made, r := newChain(t, chain.Config{})
	id, err := made.TryRun(t.Context(), chain.Place{}, []string{"missing"}, schedule.Options{})
	require.NoError(t, err)
	assert.Regexp(t, `contents=2n path=exit-code .*there is no pipeline missing.* path=summary.md`, r.expand(id))
}

func TestErrorCarriesTheExitCode(t *testing.T) {
	require.NoError(t, chain.Error(nil))
	err, ok := errors.AsType[*gqlerror.Error](chain.Error(&launch.Failure{Code: 4, Text: "busy"}))
	require.True(t, ok)
	assert.Equal(t, "busy", err.Message)
	assert.Equal(t, 4, err.Extensions["exitCode"])
}
