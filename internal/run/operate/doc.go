// Package operate owns the commands that look at a lake or look after it, outside a run:
// plan, status, verify, doctor, sidecars, vacuum, pausing and bookmarks.
package operate
