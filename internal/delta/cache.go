package delta

import (
	"container/list"
	"sync"
)

// cache keeps the most recently used values up to a total weight, and always the last two.
type cache[K comparable, V cached] struct {
	mu      sync.Mutex
	room    int
	used    int
	order   list.List
	entries map[K]cacheEntry[V]
}

type cached interface{ *Commit | *Snapshot | []byte }

type cacheEntry[V cached] struct {
	value  V
	weight int
	place  *list.Element
}

func newCache[K comparable, V cached](room int) *cache[K, V] {
	return &cache[K, V]{room: room, entries: map[K]cacheEntry[V]{}}
}

func (c *cache[K, V]) get(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, ok := c.entries[key]
	if ok {
		c.order.MoveToBack(e.place)
	}
	return e.value, ok
}

func (c *cache[K, V]) put(key K, value V, weight int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(key)
	c.entries[key] = cacheEntry[V]{value, weight, c.order.PushBack(key)}
	for c.used += weight; c.used > c.room && len(c.entries) > 2; {
		c.drop(c.order.Front().Value.(K))
	}
}

func (c *cache[K, V]) drop(key K) {
	if e, ok := c.entries[key]; ok {
		c.order.Remove(e.place)
		c.used -= e.weight
		delete(c.entries, key)
	}
}

func (c *cache[K, V]) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.entries)
	c.order.Init()
	c.used = 0
}
