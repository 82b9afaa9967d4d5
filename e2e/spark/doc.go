// Package spark tests whole runs on a Spark server, against the same runs on DuckDB.
package spark
