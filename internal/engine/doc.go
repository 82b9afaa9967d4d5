// Package engine is the contract for running SQL: Parquet files in, Parquet files out.
// An engine knows nothing of Delta logs and never commits.
//
// Relations pass between calls as the text of a SELECT, which is valid until the session closes.
//
// Its implementations are duckdb, which is embedded, and spark, which translates DuckDB's SQL for a cluster.
package engine
