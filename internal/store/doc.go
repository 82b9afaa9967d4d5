// Package store is the contract of a tree of objects, and the helpers that work on any such tree.
//
// The group owns all access to objects, and knows nothing of what they hold:
//
//   - local keeps them as files. It also has the overlay of a dry run, and scratch folders.
//   - gcs keeps them in a bucket.
//   - backend opens the one of the two that a URI names.
//   - cache gives immutable objects paths on this machine.
//   - storetest gives tests an emulated GCS, and hooks to watch and break calls.
package store
