// Package incremental derives the changes of a query's result from the changes of its inputs.
//
// It works in four stages. DuckDB binds the query, and package plan rewrites it into a graph of relational nodes.
// Choose then gives each node an operator, and says which keep state. Derive executes those.
//
// An operator has two rules. One gives its rows, before or after the change, that pass some filters: it hands the
// filters down as far as it can, where they rule out files. The other gives its own change, as rows that weigh 1 or -1.
// A rehearsal follows the same rules without running a query. It finds what they would cost, and whether they would
// read a changed table whole.
package incremental
