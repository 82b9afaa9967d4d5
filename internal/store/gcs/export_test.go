package gcs

import (
	"time"

	"github.com/atlas/atlas/internal/store"
)

// Impatient is a bucket whose calls count as stalled after patience.
func Impatient(bucket string, patience time.Duration) store.Store {
	return &gcs{bucket: bucket, patience: patience}
}
