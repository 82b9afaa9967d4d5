package delta

import (
	"cmp"
	"maps"
	"slices"
)

// beforeCreation returns the state to which version 0 is applied.
func beforeCreation() *Snapshot { return &Snapshot{Version: -1} }

// replay applies commits to a snapshot in time proportional to their actions, and copies the files once at the end.
type replay struct {
	base, next *Snapshot
	// last holds the newest action for each file that the commits touch.
	last  map[fileKey]lastAction
	count int
}

type lastAction struct {
	*FileAction
	removed bool
	order   int
}

func newReplay(base *Snapshot) *replay {
	next := &Snapshot{
		Version: base.Version, Protocol: base.Protocol, Metadata: base.Metadata, generation: base.generation, stamp: base.stamp,
		Txns: map[string]int64{}, txns: map[string]txnAction{}, domains: map[string]domainAction{},
	}
	maps.Copy(next.Txns, base.Txns)
	maps.Copy(next.txns, base.txns)
	maps.Copy(next.domains, base.domains)
	return &replay{base: base, next: next, last: map[fileKey]lastAction{}}
}

func (r *replay) apply(c *Commit) {
	s := r.next
	s.Version, s.generation, s.stamp = c.Version, c.generation, c.Stamp
	if c.Protocol != nil {
		s.Protocol = *c.Protocol
	}
	if c.Metadata != nil {
		s.Metadata = *c.Metadata
	}
	for _, txn := range c.txns {
		s.Txns[txn.AppID], s.txns[txn.AppID] = txn.Version, txn
	}
	for _, d := range c.domains {
		if s.domains[d.Domain] = d; d.Removed {
			delete(s.domains, d.Domain)
		}
	}
	for i := range c.Removes {
		r.record(&c.Removes[i], true)
	}
	for i := range c.Adds {
		r.record(&c.Adds[i], false)
	}
}

func (r *replay) record(a *FileAction, removed bool) {
	r.last[a.key()] = lastAction{a, removed, r.count}
	r.count++
}

// result returns the new state, which still has to be interpreted.
func (r *replay) result() *Snapshot {
	s := r.next
	if len(r.last) == 0 {
		s.Files, s.tombstones = slices.Clip(r.base.Files), r.base.tombstones
		return s
	}
	s.Files = make([]File, 0, len(r.base.Files)+len(r.last))
	for _, f := range r.base.Files {
		if _, touched := r.last[f.key()]; !touched {
			s.Files = append(s.Files, f)
		}
	}
	for _, f := range r.base.tombstones {
		if _, touched := r.last[f.key()]; !touched {
			s.tombstones = append(s.tombstones, f)
		}
	}
	for _, a := range slices.SortedFunc(maps.Values(r.last), func(a, b lastAction) int { return a.order - b.order }) {
		if a.removed {
			tombstone := *a.FileAction
			tombstone.Stats, tombstone.Tags = "", nil
			s.tombstones = append(s.tombstones, tombstone)
		} else {
			s.Files = append(s.Files, a.File)
		}
	}
	// Other engines' checkpoints are in no order, so age comes from the files' own times.
	byAge := func(a, b File) int { return cmp.Compare(a.ModificationTime, b.ModificationTime) }
	if !slices.IsSortedFunc(s.Files, byAge) {
		slices.SortStableFunc(s.Files, byAge)
	}
	s.Files = slices.Clip(s.Files)
	return s
}

// with returns the snapshot after one more commit.
func (s *Snapshot) with(c *Commit) (*Snapshot, error) {
	r := newReplay(s)
	r.apply(c)
	next := r.result()
	return next, next.interpret()
}
