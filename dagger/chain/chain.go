// Package chain builds a pipeline binary and runs its steps and commands as containers.
// It uses Dagger's plain client, so it compiles and is tested without generated code or an engine.
package chain

import (
	"context"
	"crypto/rand"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"dagger.io/dagger"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/codes"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/protocol/launch"
)

const (
	credentialsFile = "/run/secrets/google-credentials.json"
	dataCacheDir    = "/var/cache/atlas"
	// callVariable differs for every process. Without it Dagger would answer from its cache, though the lake has changed.
	callVariable = "ATLAS_CALL"
)

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// otherWaysIn are the settings with which Google's clients need no credentials file.
	otherWaysIn = []string{"STORAGE_EMULATOR_HOST", "GCE_METADATA_HOST"}
)

// Config is what the module was given. Dagger's objects are here as their IDs, and empty where they were left out.
type Config struct {
	// Project is a directory with a go.mod, and Main a package in it.
	Project, Main string
	// Binary is a file and Image a container, either of which takes the place of the build.
	Binary, Image string
	// Builder and Runtime are containers.
	Builder, Runtime string
	Revision         string
	// GoogleCredentials is a secret, and GCSEmulator a service.
	GoogleCredentials, GCSEmulator string
	// Secrets and Services hold IDs, and Env plain values.
	Secrets, Services, Env []Named
}

// Named is a variable or a host name with its value. Of two with one name, the later counts.
type Named struct {
	Name, Value string
}

// Place is a lake and a source, as a function's arguments name them.
type Place struct {
	Lake, Source string
	// SourceDir is the ID of a directory.
	SourceDir string
}

// Chain runs one pipeline binary.
type Chain struct {
	client *dagger.Client
	config Config
}

// Connect joins the engine that called the module. The connection ends with the function.
func Connect(ctx context.Context, c Config) (*Chain, error) {
	client, err := dagger.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return New(client, c)
}

// New checks the configuration.
func New(client *dagger.Client, c Config) (*Chain, error) {
	if c.Image != "" && c.Binary+c.Runtime != "" {
		return nil, fault.Usage.Errorf("--image holds both the binary and its runtime: give it without --binary and --runtime")
	}
	for _, v := range slices.Concat(c.Secrets, c.Env) {
		// A bad name is not repeated, since it may be the secret itself.
		if !variableName.MatchString(v.Name) {
			return nil, fault.Usage.Errorf(`the --name of with-secret and with-env is an environment variable's: letters, digits and "_"`)
		}
	}
	return &Chain{client: client, config: c}, nil
}

// Open returns a session whose processes are containers.
func (c *Chain) Open(ctx context.Context, p Place) (*launch.Session, error) {
	h := &host{Chain: c}
	h.base = sync.OnceValues(func() (*dagger.Container, error) { return h.prepare(ctx) })
	if p.SourceDir != "" {
		h.source = c.directory(p.SourceDir)
	} else if folder := path.Clean(p.Source); p.Source != "" && !location.HoldsURI(p.Source) && inside(folder) {
		h.source, p.Source = c.directory(c.config.Project).Directory(folder), ""
	}
	config := launch.Config{
		Host: h, Lake: p.Lake, Source: p.Source, SourceDir: h.source != nil,
		Google: c.config.GoogleCredentials+c.config.GCSEmulator != "" ||
			slices.ContainsFunc(c.config.Env, func(v Named) bool { return slices.Contains(otherWaysIn, v.Name) && v.Value != "" }),
	}
	for _, secret := range c.config.Secrets {
		config.Secrets = append(config.Secrets, secret.Name)
	}
	return launch.New(config)
}

func inside(folder string) bool {
	return !path.IsAbs(folder) && folder != ".." && !strings.HasPrefix(folder, "../")
}

func (c *Chain) directory(id string) *dagger.Directory {
	return dagger.Ref[*dagger.Directory](c.client, dagger.ID(id))
}

func (c *Chain) secret(id string) *dagger.Secret {
	return dagger.Ref[*dagger.Secret](c.client, dagger.ID(id))
}

// connected gives a container the plain variables and the services.
func (c *Chain) connected(ctx context.Context, container *dagger.Container) (*dagger.Container, error) {
	const emulatorHost = "gcs-emulator"
	services := c.config.Services
	if c.config.GCSEmulator != "" {
		services = append(slices.Clone(services), Named{emulatorHost, c.config.GCSEmulator})
	}
	for _, s := range services {
		// A service that is only bound stops between containers, and forgets what it held.
		service, err := dagger.Ref[*dagger.Service](c.client, dagger.ID(s.Value)).Start(ctx)
		if err != nil {
			return nil, fmt.Errorf("start the service %s: %w", s.Name, err)
		}
		container = container.WithServiceBinding(s.Name, service)
		if s.Value == c.config.GCSEmulator {
			url, err := service.Endpoint(ctx, dagger.ServiceEndpointOpts{Scheme: "http"})
			if err != nil {
				return nil, fmt.Errorf("--gcs-emulator must expose a port: %w", err)
			}
			container = container.WithEnvVariable("STORAGE_EMULATOR_HOST", url)
		}
	}
	for _, v := range c.config.Env {
		container = container.WithEnvVariable(v.Name, v.Value)
	}
	return container, nil
}

// host is a launch.Host whose processes are containers.
type host struct {
	*Chain
	source *dagger.Directory
	// trials holds the trial lakes, once base has been called.
	trials *dagger.CacheVolume
	// base makes, once, the container that every process starts from.
	base func() (*dagger.Container, error)
}

// prepare builds the binary, and returns what every process has in common.
func (h *host) prepare(ctx context.Context) (*dagger.Container, error) {
	image, err := h.image(ctx)
	if err != nil {
		return nil, err
	}
	project, err := h.projectName(ctx)
	if err != nil {
		return nil, err
	}
	h.trials = h.client.CacheVolume("atlas-lakes-" + project)
	// Cache volumes and mounted secrets belong to root.
	image = image.WithUser("0:0").WithDirectory(launch.WorkDir, h.client.Directory()).WithWorkdir(launch.WorkDir).
		WithMountedCache(dataCacheDir, h.client.CacheVolume("atlas-data-files")).WithEnvVariable("ATLAS_CACHE", dataCacheDir)
	if image, err = h.connected(ctx, image); err != nil {
		return nil, err
	}
	return image.Sync(ctx)
}

func (h *host) Run(ctx context.Context, p launch.Process) (exit launch.Exit, err error) {
	container, err := h.base()
	if err != nil {
		return exit, err
	}
	ctx, span := otel.Tracer("atlas").Start(ctx, p.Title)
	defer func() {
		if err != nil || exit.Code != 0 {
			span.SetStatus(codes.Error, "failed")
		}
		span.End()
	}()
	container, err = h.equip(container, p).WithEnvVariable(callVariable, rand.Text()).
		WithExec(p.Args, dagger.ContainerWithExecOpts{UseEntrypoint: true, Stdin: p.Stdin, Expect: dagger.ReturnTypeAny}).Sync(ctx)
	if err != nil {
		return exit, err
	}
	if exit.Code, err = container.ExitCode(ctx); err != nil {
		return exit, err
	}
	if exit.Stdout, err = container.Stdout(ctx); err != nil {
		return exit, err
	}
	if exit.Stderr, err = container.Stderr(ctx); err != nil || !p.Files {
		return exit, err
	}
	files, err := container.Directory(launch.WorkDir).ID(ctx)
	exit.Files = string(files)
	return exit, err
}

// equip gives a container what the process may reach, and no more.
func (h *host) equip(container *dagger.Container, p launch.Process) *dagger.Container {
	if p.Trials {
		container = container.WithMountedCache(launch.VolumesDir, h.trials)
	}
	if p.Source {
		container = container.WithMountedDirectory(launch.SourceDir, h.source)
	}
	if p.Google && h.config.GoogleCredentials != "" {
		// The file, not a token made from it, so that the client renews its tokens for as long as the step takes.
		container = container.WithMountedSecret(credentialsFile, h.secret(h.config.GoogleCredentials)).
			WithEnvVariable("GOOGLE_APPLICATION_CREDENTIALS", credentialsFile)
	}
	for _, secret := range h.config.Secrets {
		if slices.Contains(p.Secrets, secret.Name) {
			container = container.WithSecretVariable(secret.Name, h.secret(secret.Value))
		}
	}
	return container
}
