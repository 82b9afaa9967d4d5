// Package source is the contract between Ingest and its sources: a source lists what a provider
// has delivered, and turns it into typed Parquet files that an engine can read.
//
// The packages below it read providers' data: files finds and unpacks it, csv, jsonrows, xlsx, columnar and postgres
// parse it, text, grid and value are what the formats share, and stage types it and writes it.
package source
