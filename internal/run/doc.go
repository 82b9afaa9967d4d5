// Package run owns a run: it checks a binary's pipelines against each other, and executes the three steps, begin,
// block and finish, under a lease. It opens the lake and the engines, and is the only package that knows DuckDB by name.
//
// Two packages use a Runner for everything else: operate looks after a lake, and preview repeats its past.
// Package alert announces how runs end, and trace follows a row through a table's log.
package run
