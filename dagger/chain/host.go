package chain

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"dagger.io/dagger"
	telemetry "github.com/dagger/otel-go"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/codes"

	"github.com/atlas/atlas/internal/protocol/launch"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

const (
	credentialsFile = "/run/secrets/google-credentials.json"
	// outputFile takes the place of standard output, in which Dagger would censor whatever equals a secret's value.
	outputFile = "/run/atlas/output"
	// callVariable differs for every process. Without it Dagger would answer from its cache, though the lake has changed.
	callVariable = "ATLAS_CALL"
	// leaseTerm is short, because an interrupted call kills its containers before any can release the lease.
	leaseTerm = "20s"
	// servicePort is where a process that is a service listens.
	servicePort = 7411
)

// host is a launch.Host whose processes are containers.
type host struct {
	*Chain
	source *dagger.Directory
	// trials holds the trial lakes, once base has been called.
	trials *dagger.CacheVolume
	// base makes, once, the container that every process starts from.
	base func() (*dagger.Container, error)
}

// quietly keeps the calls that work makes out of Dagger's output, unless one fails.
func quietly[T any](ctx context.Context, name string, work func(context.Context) (T, error)) (T, error) {
	ctx, span := otel.Tracer("atlas").Start(ctx, name, telemetry.Internal())
	result, err := work(ctx)
	telemetry.EndWithCause(span, &err)
	return result, err
}

// prepare builds the binary, and returns what every process has in common.
func (h *host) prepare(ctx context.Context) (_ *dagger.Container, err error) {
	ctx, span := otel.Tracer("atlas").Start(ctx, "build", telemetry.Encapsulate())
	defer telemetry.EndWithCause(span, &err)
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
	image = h.withDataCache(h.trusting(image)).WithUser("0:0").WithDirectory(launch.WorkDir, h.client.Directory()).WithWorkdir(launch.WorkDir).
		WithNewFile(outputFile, "").WithEnvVariable(schedule.OutputVariable, outputFile).WithEnvVariable("ATLAS_LEASE", leaseTerm)
	if image, err = h.connected(ctx, image); err != nil {
		return nil, err
	}
	return image.Sync(ctx)
}

func (h *host) Run(ctx context.Context, p launch.Process) (launch.Exit, error) {
	container, err := h.base()
	if err != nil {
		return launch.Exit{}, err
	}
	exec := func(ctx context.Context) (launch.Exit, error) { return h.exec(ctx, container, p) }
	if p.Pure {
		return quietly(ctx, p.Title, exec)
	}
	ctx, span := otel.Tracer("atlas").Start(ctx, p.Title)
	defer span.End()
	exit, err := quietly(ctx, "container", exec)
	if failure := errors.Join(err, p.Failure(exit)); failure != nil {
		span.SetStatus(codes.Error, failure.Error())
	}
	return exit, err
}

func (h *host) exec(ctx context.Context, container *dagger.Container, p launch.Process) (exit launch.Exit, err error) {
	if container = h.equip(container, p); !p.Pure {
		container = container.WithEnvVariable(callVariable, rand.Text())
	}
	container, err = container.WithExec(p.Args, dagger.ContainerWithExecOpts{UseEntrypoint: true, Stdin: p.Stdin, Expect: dagger.ReturnTypeAny}).Sync(ctx)
	if err != nil {
		return exit, err
	}
	if exit.Code, err = container.ExitCode(ctx); err != nil {
		return exit, err
	}
	if exit.Stdout, err = container.File(outputFile).Contents(ctx); err == nil && exit.Stdout == "" {
		// A binary of the first release knows no such file.
		exit.Stdout, err = container.Stdout(ctx)
	}
	if err != nil {
		return exit, err
	}
	if exit.Stderr, err = container.Stderr(ctx); err != nil || !p.Files {
		return exit, err
	}
	files, err := container.Directory(launch.WorkDir).ID(ctx)
	exit.Files = string(files)
	return exit, err
}

func (h *host) Serve(ctx context.Context, p launch.Process) (url string, stop func(), err error) {
	container, err := h.base()
	if err != nil {
		return "", nil, err
	}
	ctx, span := otel.Tracer("atlas").Start(ctx, p.Title)
	defer telemetry.EndWithCause(span, &err)
	service := h.equip(container, p).WithEnvVariable(callVariable, rand.Text()).WithEnvVariable(schedule.ListenVariable, fmt.Sprint(":", servicePort)).
		WithExposedPort(servicePort).AsService(dagger.ContainerAsServiceOpts{Args: p.Args, UseEntrypoint: true})
	url, err = quietly(ctx, "service", func(ctx context.Context) (string, error) {
		if service, err = service.Start(ctx); err != nil {
			return "", err
		}
		return service.Endpoint(ctx, dagger.ServiceEndpointOpts{Port: servicePort, Scheme: "http"})
	})
	if err != nil {
		return "", nil, err
	}
	// A service that does not stop here ends with the call.
	return url, func() {
		_, _ = quietly(ctx, "stop", func(ctx context.Context) (*dagger.Service, error) { return service.Stop(ctx) })
	}, nil
}

// equip gives a container what the process may reach, and no more.
func (h *host) equip(container *dagger.Container, p launch.Process) *dagger.Container {
	container = container.WithEnvVariable(p.Lasting(""))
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
