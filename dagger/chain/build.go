package chain

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"

	"dagger.io/dagger"
	"golang.org/x/mod/modfile"

	"github.com/atlas/atlas/internal/base/fault"
)

// The default images. They share a Debian release, because the binary links against the builder's glibc and libstdc++.
const (
	BuilderImage = "golang:1.26.8-bookworm"
	RuntimeImage = "debian:12.12-slim"
)

const (
	binaryFile   = "/usr/local/bin/atlas"
	certificates = "/etc/ssl/certs/ca-certificates.crt"
)

//go:embed go.sh
var goScript string

// goCommand gives builds and tests the same flags, so that they share what is compiled.
func goCommand(args ...string) []string { return append([]string{"sh", "-c", goScript, "go"}, args...) }

func (c *Chain) container(id, fallback string) *dagger.Container {
	if id == "" {
		return c.client.Container().From(fallback)
	}
	return dagger.Ref[*dagger.Container](c.client, dagger.ID(id))
}

// trusting adds the private authorities. Go reads every file of that folder, beside the system's bundle.
func (c *Chain) trusting(container *dagger.Container) *dagger.Container {
	if c.config.Certificates == "" {
		return container
	}
	return container.WithFile(path.Dir(certificates)+"/atlas-private.pem", c.file(c.config.Certificates))
}

// toolchain is the builder with some of the project's files and Go's caches.
func (c *Chain) toolchain(files *dagger.Directory) *dagger.Container {
	return c.trusting(c.container(c.config.Builder, BuilderImage)).
		WithMountedCache("/var/cache/go-mod", c.client.CacheVolume("atlas-go-mod")).WithEnvVariable("GOMODCACHE", "/var/cache/go-mod").
		WithMountedCache("/var/cache/go-build", c.client.CacheVolume("atlas-go-build")).WithEnvVariable("GOCACHE", "/var/cache/go-build").
		WithMountedDirectory("/src", files).WithWorkdir("/src")
}

// inputsTemplate makes go list print the project's files that a package is built from. C code may include anything in its folder.
const inputsTemplate = `{{if eq (printf "%s/" .Dir | printf "%.5s") "/src/"}}{{$dir := .Dir}}` +
	`{{if .CgoFiles}}{{$dir}}{{"\n"}}{{end}}{{$dir}}/default.pgo{{"\n"}}` +
	`{{range .GoFiles}}{{$dir}}/{{.}}{{"\n"}}{{end}}{{range .EmbedFiles}}{{$dir}}/{{.}}{{"\n"}}{{end}}{{range .SFiles}}{{$dir}}/{{.}}{{"\n"}}{{end}}` +
	`{{range .HFiles}}{{$dir}}/{{.}}{{"\n"}}{{end}}{{range .SysoFiles}}{{$dir}}/{{.}}{{"\n"}}{{end}}{{end}}`

var patternCharacters = regexp.MustCompile(`[][*?\\!]`)

// inputs returns the files that the build needs, so that no other file causes a new build or revision.
func (c *Chain) inputs(ctx context.Context) (*dagger.Directory, error) {
	project := c.directory(c.config.Project)
	listed, err := c.toolchain(project).WithExec(goCommand("list", "-buildvcs=false", "-deps", "-f", inputsTemplate, "--", c.config.Main)).Stdout(ctx)
	if err != nil {
		return nil, err
	}
	include := []string{"**/go.mod", "**/go.sum", "go.work", "go.work.sum", "vendor/modules.txt"}
	for line := range strings.Lines(listed) {
		switch name := strings.TrimPrefix(strings.TrimSuffix(line, "\n"), "/src/"); name {
		case "/src":
			return project, nil
		case "":
		default:
			include = append(include, patternCharacters.ReplaceAllString(name, `\$0`))
		}
	}
	return project.Filter(dagger.DirectoryFilterOpts{Include: include}), nil
}

// projectName tells apart the projects that use one module. It is the path in go.mod, or "" if there is none.
func (c *Chain) projectName(ctx context.Context) (string, error) {
	project := c.directory(c.config.Project)
	if exists, err := project.Exists(ctx, "go.mod"); err != nil || !exists {
		return "", err
	}
	content, err := project.File("go.mod").Contents(ctx)
	return modfile.ModulePath([]byte(content)), err
}

// binary returns the pipeline binary, and if it builds that, a revision for it. The project comes without .git, so its files are all that identifies it.
func (c *Chain) binary(ctx context.Context) (_ *dagger.File, revision string, _ error) {
	if c.config.Binary != "" {
		return c.file(c.config.Binary), "", nil
	}
	inputs, err := c.inputs(ctx)
	if err != nil {
		return nil, "", err
	}
	digest, err := inputs.Digest(ctx)
	built := c.toolchain(inputs).WithExec(goCommand("build", "-buildvcs=false", "-o", "/atlas", "--", c.config.Main)).File("/atlas")
	return built, fmt.Sprintf("files-%.12s", digest[strings.LastIndex(digest, ":")+1:]), err
}

// image returns a container whose entrypoint is the binary.
func (c *Chain) image(ctx context.Context) (image *dagger.Container, err error) {
	var revision string
	if c.config.Image != "" {
		image, err = c.givenImage(ctx)
	} else {
		image, revision, err = c.builtImage(ctx)
	}
	if revision = cmp.Or(c.config.Revision, revision); err == nil && revision != "" {
		image = image.WithEnvVariable("ATLAS_REVISION", revision)
	}
	return image, err
}

func (c *Chain) givenImage(ctx context.Context) (*dagger.Container, error) {
	image := c.container(c.config.Image, "")
	entrypoint, err := image.Entrypoint(ctx)
	if err == nil && len(entrypoint) == 0 {
		err = fault.Usage.Errorf("--image has no entrypoint, which must be the pipeline binary: make one with the function image")
	}
	return image, err
}

func (c *Chain) builtImage(ctx context.Context) (_ *dagger.Container, revision string, _ error) {
	binary, revision, err := c.binary(ctx)
	if err != nil {
		return nil, "", err
	}
	runtime := c.container(c.config.Runtime, RuntimeImage)
	// Debian's slim image trusts nobody, and gets the authorities of the module's own container. Another runtime keeps those that it has.
	trusts := false
	if c.config.Runtime != "" {
		if trusts, err = runtime.Exists(ctx, certificates); err != nil {
			return nil, "", err
		}
	}
	if !trusts {
		bundle, err := os.ReadFile(certificates)
		if err != nil {
			return nil, "", fmt.Errorf("%w: give --runtime an image with CA certificates", err)
		}
		runtime = runtime.WithNewFile(certificates, string(bundle))
	}
	return runtime.WithFile(binaryFile, binary, dagger.ContainerWithFileOpts{Permissions: 0o755}).WithEntrypoint([]string{binaryFile}), revision, nil
}

// Binary returns the ID of the pipeline binary.
func (c *Chain) Binary(ctx context.Context) (string, error) {
	if c.config.Image != "" {
		return "", fault.Usage.Errorf("there is nothing to build with --image: leave it out")
	}
	binary, _, err := c.binary(ctx)
	if err != nil {
		return "", err
	}
	id, err := binary.ID(ctx)
	return string(id), err
}

// Image returns the ID of a container that Config.Image accepts. It has no secret, service or variable of the caller's.
func (c *Chain) Image(ctx context.Context) (string, error) {
	image, err := c.image(ctx)
	if err != nil {
		return "", err
	}
	id, err := image.ID(ctx)
	return string(id), err
}

// Test runs the project's Go tests in the builder, with the services and the plain variables.
func (c *Chain) Test(ctx context.Context, packages []string, pattern string) (string, error) {
	container, err := c.connected(ctx, c.toolchain(c.directory(c.config.Project)))
	if err != nil {
		return "", err
	}
	return container.WithExec(append(goCommand("test", "-buildvcs=false", "-run="+pattern), packages...)).Stdout(ctx)
}
