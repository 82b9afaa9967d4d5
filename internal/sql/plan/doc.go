// Package plan turns the plan that DuckDB binds for a query into a graph of a few relational operators,
// and rewrites that into the form whose changes can be derived.
//
// No name is resolved here. Every column has a number that is unique in the graph, and every expression is
// opaque SQL over such columns, with its conversions written out. Each node can spell itself as SQL.
package plan
