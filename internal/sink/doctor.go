package sink

import "context"

// Pinger is a Target whose State does not reach the other end.
type Pinger interface {
	// Ping reaches it, and sends nothing.
	Ping(ctx context.Context) error
}
