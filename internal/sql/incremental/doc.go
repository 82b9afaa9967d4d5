// Package incremental derives the changes of a query's result from the changes of its inputs.
//
// A query is cut into relations: tables, SELECT blocks and set operations. A block is kept as the user wrote
// it, with a placeholder for each relation that it reads (its leaves), and is evaluated by putting some
// state of each leaf in its place. No operator state is stored: an input's old state is its old snapshot.
//
// Leaves change one at a time, so a block's change is a sum of terms in which the leaves before one are new
// and those after it are old. Where the block is linear in the leaf, a term reads just the leaf's changed
// rows. Where it is not, as on the nullable side of an outer join, the term is the block's new rows less its
// old ones, both limited to the join keys of the changed rows. Aggregates and windows use the terms only to
// find the groups to compute again.
package incremental
