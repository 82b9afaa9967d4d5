// Package base groups the small packages that every layer may use, and that know no pipeline, table or store:
// columns and their types, classes of errors, retries, secrets, locations, PostgreSQL transactions,
// SQL text, Parquet, Arrow records and geometry.
package base
