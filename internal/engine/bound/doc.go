// Package bound reads the plan that DuckDB binds for a query, before any optimiser runs. There, names are
// resolved, shorthands are expanded, subqueries are joins, every value has a type and every conversion is written out.
//
// It declares the parts of the plan's JSON form that Atlas reads, and runs nothing itself.
package bound
