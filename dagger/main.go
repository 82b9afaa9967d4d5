// Run Atlas's change-data pipelines, with each block in a container of its own.
//
// The arguments before a function's name say which code runs and what it can reach. The function's own arguments
// are those of the atlas command. With none at all, "run" runs the built-in sample on a lake in a cache volume,
// which is for trying things out.
package main

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/atlas/atlas/dagger/chain"
	"github.com/atlas/atlas/dagger/internal/dagger"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

// Atlas is a pipeline binary, and what it can reach.
type Atlas struct {
	// +private
	Project *dagger.Directory
	// +private
	Main string
	// +private
	PrebuiltBinary *dagger.File
	// +private
	PrebuiltImage *dagger.Container
	// +private
	Builder *dagger.Container
	// +private
	Runtime *dagger.Container
	// +private
	Revision string
	// +private
	GoogleCredentials *dagger.Secret
	// +private
	GcsEmulator *dagger.Service
	// +private
	Bindings []Binding
	// +private
	Instances []Instance
	// +private
	Certificates *dagger.File
	// +private
	DefaultLake string
	// +private
	DefaultSource string
}

// Instance is a Cloud SQL instance under a host name.
type Instance struct {
	Name     string
	Instance string
	Private  bool
	Iam      bool
	Proxy    *dagger.Container
}

// Binding is a name for one of a secret, a service and a plain value.
type Binding struct {
	Name    string
	Secret  *dagger.Secret
	Service *dagger.Service
	Value   string
}

func New(
	// The Go module that holds the pipelines.
	// +defaultPath="/"
	// +ignore=[".git", "/lake", "/dist", "/outcome", "/atlas", ".ci/cache", "**/.env", "**/gha-creds-*.json", "dagger/dagger.gen.go", "dagger/internal"]
	project *dagger.Directory,
	// The project's package that calls cli.Main.
	// +default="./cmd/atlas"
	main string,
	// A pipeline binary for Linux, to use instead of building one.
	// +optional
	binary *dagger.File,
	// An image whose entrypoint is the pipeline binary, to use instead of building one.
	// +optional
	image *dagger.Container,
	// The image that builds the binary. It needs Go, gcc and g++.
	// +optional
	builder *dagger.Container,
	// The image that runs the binary. It needs glibc and libstdc++.
	// +optional
	runtime *dagger.Container,
	// The code revision to record, such as a commit, where the binary does not know its own.
	// +optional
	revision string,
	// A Google credentials file: file://PATH.
	// +optional
	googleCredentials *dagger.Secret,
	// An emulator to use in place of GCS: tcp://localhost:PORT.
	// +optional
	gcsEmulator *dagger.Service,
	// The bearer token for the Spark server that --engine names: env://NAME.
	// +optional
	sparkToken *dagger.Secret,
	// The lake of every function that is not given one.
	// +optional
	lake string,
	// The source of every function that is not given one.
	// +optional
	source string,
	// A PEM file of private certificate authorities to trust, beside the public ones.
	// +optional
	caCertificates *dagger.File,
) *Atlas {
	m := &Atlas{
		Project: project, Main: main, PrebuiltBinary: binary, PrebuiltImage: image, Builder: builder, Runtime: runtime,
		Revision: revision, GoogleCredentials: googleCredentials, GcsEmulator: gcsEmulator,
		DefaultLake: lake, DefaultSource: source, Certificates: caCertificates,
	}
	if sparkToken != nil {
		return m.with(Binding{Name: schedule.TokenVariable, Secret: sparkToken})
	}
	return m
}

// Give a secret to the blocks that name it.
func (m *Atlas) WithSecret(
	// The name in the pipeline's code, such as ATLAS_REPLICA_URL.
	name string,
	// Where the value is, such as env://ATLAS_REPLICA_URL.
	value *dagger.Secret,
) *Atlas {
	return m.with(Binding{Name: name, Secret: value})
}

// Let the containers reach a service, such as a database, under a host name.
func (m *Atlas) WithService(
	// The host name.
	name string,
	// The service, such as tcp://localhost:5432.
	service *dagger.Service,
) *Atlas {
	return m.with(Binding{Name: name, Service: service})
}

// Let the containers reach a Cloud SQL instance through its proxy, on port 5432 of a host name.
func (m *Atlas) WithCloudSQL(
	// The instance's connection name: PROJECT:REGION:INSTANCE.
	instance string,
	// The host name.
	// +default="cloud-sql"
	name string,
	// Connect to the instance's private address.
	// +optional
	privateIp bool,
	// Log in to the database with the Google credentials.
	// +optional
	iam bool,
	// The image of the proxy.
	// +optional
	proxy *dagger.Container,
) *Atlas {
	next := *m
	next.Instances = append(slices.Clone(m.Instances), Instance{Name: name, Instance: instance, Private: privateIp, Iam: iam, Proxy: proxy})
	return &next
}

// Set an environment variable that is no secret in every container.
func (m *Atlas) WithEnv(name, value string) *Atlas {
	return m.with(Binding{Name: name, Value: value})
}

func (m *Atlas) with(b Binding) *Atlas {
	next := *m
	next.Bindings = append(slices.Clone(m.Bindings), b)
	return &next
}

// Build the pipeline binary.
func (m *Atlas) Build(ctx context.Context) (*dagger.File, error) {
	return file(call(ctx, m, "", "", nil, func(c *chain.Chain, _ chain.Place) (string, error) { return c.Binary(ctx) }))
}

// Build an image of the pipeline binary, to publish and then give as --image.
func (m *Atlas) Image(ctx context.Context) (*dagger.Container, error) {
	id, err := call(ctx, m, "", "", nil, func(c *chain.Chain, _ chain.Place) (string, error) { return c.Image(ctx) })
	if err != nil {
		return nil, err
	}
	return dagger.Ref[*dagger.Container](dag, dagger.ID(id)), nil
}

// Run the project's Go tests in the builder.
//
// +check
func (m *Atlas) Test(
	ctx context.Context,
	// The packages to test.
	// +default=["./..."]
	packages []string,
	// Only the tests that match this regular expression.
	// +optional
	run string,
) (string, error) {
	return call(ctx, m, "", "", nil, func(c *chain.Chain, _ chain.Place) (string, error) { return c.Test(ctx, packages, run) })
}

// call hands the module's objects to package chain, which cannot use the generated types.
func call[T any](ctx context.Context, m *Atlas, lake, source string, sourceDir *dagger.Directory, work func(*chain.Chain, chain.Place) (T, error)) (none T, _ error) {
	var err error
	config := chain.Config{
		Project: idOf(ctx, m.Project, &err), Main: m.Main, Revision: m.Revision,
		Binary: idOf(ctx, m.PrebuiltBinary, &err), Image: idOf(ctx, m.PrebuiltImage, &err),
		Builder: idOf(ctx, m.Builder, &err), Runtime: idOf(ctx, m.Runtime, &err),
		GoogleCredentials: idOf(ctx, m.GoogleCredentials, &err), GCSEmulator: idOf(ctx, m.GcsEmulator, &err),
		Certificates: idOf(ctx, m.Certificates, &err),
	}
	for _, b := range m.Bindings {
		switch {
		case b.Secret != nil:
			config.Secrets = append(config.Secrets, chain.Named{Name: b.Name, Value: idOf(ctx, b.Secret, &err)})
		case b.Service != nil:
			config.Services = append(config.Services, chain.Named{Name: b.Name, Value: idOf(ctx, b.Service, &err)})
		default:
			config.Env = append(config.Env, chain.Named{Name: b.Name, Value: b.Value})
		}
	}
	for _, db := range m.Instances {
		config.CloudSQL = append(config.CloudSQL, chain.CloudSQL{Name: db.Name, Instance: db.Instance, PrivateIP: db.Private, IAM: db.Iam, Proxy: idOf(ctx, db.Proxy, &err)})
	}
	if sourceDir == nil {
		source = cmp.Or(source, m.DefaultSource)
	}
	place := chain.Place{Lake: cmp.Or(lake, m.DefaultLake), Source: source, SourceDir: idOf(ctx, sourceDir, &err)}
	if err != nil {
		return none, err
	}
	c, err := chain.Connect(ctx, config)
	if err != nil {
		return none, chain.Error(err)
	}
	result, err := work(c, place)
	return result, chain.Error(err)
}

type object interface {
	comparable
	ID(context.Context) (dagger.ID, error)
}

// idOf returns "" for nil, and adds any error to failure.
func idOf[T object](ctx context.Context, o T, failure *error) string {
	var none T
	if o == none {
		return ""
	}
	id, err := o.ID(ctx)
	*failure = errors.Join(*failure, err)
	return string(id)
}

func directory(id string, err error) (*dagger.Directory, error) {
	if err != nil {
		return nil, err
	}
	return dagger.Ref[*dagger.Directory](dag, dagger.ID(id)), nil
}

func file(id string, err error) (*dagger.File, error) {
	if err != nil {
		return nil, err
	}
	return dagger.Ref[*dagger.File](dag, dagger.ID(id)), nil
}
