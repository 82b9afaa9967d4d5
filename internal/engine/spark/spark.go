// Package spark is the engine that runs on a Spark cluster, through Spark Connect.
//
// Its queries are in DuckDB's SQL. Each session has a shadow: a DuckDB session in which every relation
// is an empty table of the right types. The shadow describes and binds a query, and package sparksql
// prints it for Spark. The cluster reads and writes Parquet files, and needs nothing else of the lake.
package spark

import (
	"context"
	"crypto/tls"

	"github.com/google/uuid"
	"google.golang.org/grpc"

	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
)

// Options configure a Cluster.
type Options struct {
	// Address is sc://HOST:PORT, perhaps followed by /;use_ssl=true.
	Address string
	// Token is a bearer token, or "". Without TLS, it is only sent to this machine.
	Token string
	// TLS replaces the system's settings for an address with use_ssl=true.
	TLS *tls.Config
	// Shadow is DuckDB.
	Shadow engine.Engine
	// Open opens the folders that the cluster writes. Nil means backend.Open.
	Open func(ctx context.Context, uri string) (store.Store, error)
}

// Cluster is a Spark Connect server.
type Cluster struct {
	options Options
	address schedule.SparkAddress
	conn    *grpc.ClientConn
}

// Open checks the options. Nobody is contacted before a session has something to run.
func Open(o Options) (*Cluster, error) {
	if o.Open == nil {
		o.Open = backend.Open
	}
	address, err := schedule.ParseSparkAddress(o.Address)
	if err != nil {
		return nil, err
	}
	conn, err := dial(address, o.Token, o.TLS)
	if err != nil {
		return nil, err
	}
	return &Cluster{options: o, address: address, conn: conn}, nil
}

// Session opens a session that keeps evaluated rows in scratch, a place of its own that the cluster can reach.
func (c *Cluster) Session(ctx context.Context, scratch store.Store) (engine.Session, error) {
	shadow, err := c.options.Shadow.Session(ctx)
	if err != nil {
		return nil, err
	}
	return &session{
		Dialect: shadow, shadow: shadow, scratch: scratch, open: c.options.Open,
		client:  &client{conn: c.conn, address: c.address, token: c.options.Token, id: uuid.NewString()},
		sources: map[string]*source{}, defined: map[string]string{},
	}, nil
}

// Close disconnects. It leaves the shadow engine open.
func (c *Cluster) Close() error { return c.conn.Close() }
