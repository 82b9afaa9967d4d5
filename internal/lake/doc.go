// Package lake owns the layout of a lake: where tables live, and the files that a pipeline keeps beside them.
package lake
