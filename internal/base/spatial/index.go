package spatial

import (
	"slices"

	"github.com/peterstace/simplefeatures/rtree"
)

// Item is a row on one side of a join.
type Item struct {
	ID    int64
	Shape Shape
	// Key must be equal in a pair. The Distance of a pair is the sum of its items'.
	Key      int64
	Distance float64
}

// Index finds the items for which a predicate holds with one of the other side. It is safe for concurrent use.
type Index struct {
	predicate Predicate
	// first is set if its items are the predicate's first argument.
	first bool
	items []Item
	trees map[int64]*rtree.RTree
}

// NewIndex keeps the items.
func NewIndex(items []Item, p Predicate, first bool) *Index {
	byKey := map[int64][]rtree.BulkItem{}
	var boxes []Box
	for i, item := range items {
		boxes = Reach(boxes[:0], item.Shape, item.Distance, p.Meters)
		for _, box := range boxes {
			byKey[item.Key] = append(byKey[item.Key], rtree.BulkItem{Box: box, RecordID: i})
		}
	}
	ix := &Index{predicate: p, first: first, items: items, trees: make(map[int64]*rtree.RTree, len(byKey))}
	for key, own := range byKey {
		ix.trees[key] = rtree.BulkLoad(own)
	}
	return ix
}

// Find returns the ids of an item's partners.
func (ix *Index) Find(other Item) (ids []int64, _ error) {
	tree := ix.trees[other.Key]
	if tree == nil {
		return nil, nil
	}
	var boxSpace [2]Box
	var space [16]int
	candidates := space[:0]
	for _, box := range Reach(boxSpace[:0], other.Shape, other.Distance, ix.predicate.Meters) {
		_ = tree.RangeSearch(box, func(i int) error { candidates = append(candidates, i); return nil })
	}
	slices.Sort(candidates)
	for _, i := range slices.Compact(candidates) {
		a, b := other.Shape, ix.items[i].Shape
		if ix.first {
			a, b = b, a
		}
		if holds, err := ix.predicate.Holds(a, b, other.Distance+ix.items[i].Distance); err != nil {
			return nil, err
		} else if holds {
			ids = append(ids, ix.items[i].ID)
		}
	}
	return ids, nil
}
