// Package awkward takes tables of awkward shapes through every kind of block, in bounded memory.
// Its tests do so with few rows, and its benchmarks with many.
package awkward
