// Package sink is the contract between Replicate and its sinks.
//
// The packages below it write to targets: postgres and sqlite, which keep their positions in the database, and pubsub,
// whose position a ledger keeps in the lake.
package sink
