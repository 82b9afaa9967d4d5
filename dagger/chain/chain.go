// Package chain builds a pipeline binary and runs its steps and commands as containers.
// It uses Dagger's plain client, so it compiles and is tested without generated code or an engine.
package chain

import (
	"context"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"dagger.io/dagger"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/protocol/launch"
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
	// Certificates is a file of private authorities.
	Certificates string
	CloudSQL     []CloudSQL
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
	var sourceName string
	if p.SourceDir != "" {
		h.source = c.directory(p.SourceDir)
	} else if folder := path.Clean(p.Source); p.Source != "" && !location.HoldsURI(p.Source) && inside(folder) {
		h.source, p.Source, sourceName = c.directory(c.config.Project).Directory(folder), "", folder
	}
	config := launch.Config{
		Host: h, Lake: p.Lake, Source: p.Source, SourceDir: h.source != nil, SourceName: sourceName,
		Notify: func(message string) { fmt.Fprintln(os.Stderr, message) },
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

func (c *Chain) file(id string) *dagger.File {
	return dagger.Ref[*dagger.File](c.client, dagger.ID(id))
}
