// Package sql groups what Atlas knows of users' queries: tree is their syntax, and incremental derives the change
// of a result from the changes of its inputs. Neither knows a lake or a block.
package sql
