package chain

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"dagger.io/dagger"

	"github.com/atlas/atlas/internal/base/fault"
)

// ProxyImage is the default image of the Cloud SQL Auth Proxy.
const ProxyImage = "gcr.io/cloud-sql-connectors/cloud-sql-proxy:2.25.3"

const postgresPort = 5432

// instanceName allows for a project with a domain before it.
var instanceName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*(:[a-z0-9][a-z0-9-]*){2,3}$`)

// CloudSQL is an instance that containers reach through its proxy, under a host name.
type CloudSQL struct {
	Name, Instance string
	PrivateIP, IAM bool
	// Proxy is the ID of a container, or "" for ProxyImage.
	Proxy string
}

func (c *Chain) proxy(db CloudSQL) (*dagger.Service, error) {
	if !instanceName.MatchString(db.Instance) {
		return nil, fault.Usage.Errorf("the --instance of with-cloud-sql is %q, and must be PROJECT:REGION:INSTANCE", db.Instance)
	}
	if c.config.GoogleCredentials == "" {
		return nil, fault.Usage.Errorf("with-cloud-sql needs --google-credentials, before the function's name")
	}
	args := []string{"--address=0.0.0.0", fmt.Sprint("--port=", postgresPort), "--credentials-file=" + credentialsFile, "--quiet"}
	if db.PrivateIP {
		args = append(args, "--private-ip")
	}
	if db.IAM {
		args = append(args, "--auto-iam-authn")
	}
	// A mounted secret belongs to root.
	return c.container(db.Proxy, ProxyImage).WithUser("0:0").WithMountedSecret(credentialsFile, c.secret(c.config.GoogleCredentials)).
		WithExposedPort(postgresPort).AsService(dagger.ContainerAsServiceOpts{Args: append(args, db.Instance), UseEntrypoint: true}), nil
}

// connected gives a container the plain variables and the services.
func (c *Chain) connected(ctx context.Context, container *dagger.Container) (*dagger.Container, error) {
	const emulatorHost = "gcs-emulator"
	// A service that is only bound stops between containers, and forgets what it held.
	bind := func(name string, service *dagger.Service) (*dagger.Service, error) {
		started, err := service.Start(ctx)
		if err != nil {
			return nil, fmt.Errorf("start the service %s: %w", name, err)
		}
		container = container.WithServiceBinding(name, started)
		return started, nil
	}
	for _, db := range c.config.CloudSQL {
		proxy, err := c.proxy(db)
		if err == nil {
			_, err = bind(db.Name, proxy)
		}
		if err != nil {
			return nil, err
		}
	}
	services := c.config.Services
	if c.config.GCSEmulator != "" {
		services = append(slices.Clone(services), Named{emulatorHost, c.config.GCSEmulator})
	}
	for _, s := range services {
		service, err := bind(s.Name, dagger.Ref[*dagger.Service](c.client, dagger.ID(s.Value)))
		if err != nil {
			return nil, err
		}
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
