package store

import "time"

// ImpatientGCS is a bucket whose calls count as stalled after patience.
func ImpatientGCS(bucket string, patience time.Duration) Store {
	return &gcs{bucket: bucket, patience: patience}
}
