// Package gcs tests whole runs on buckets that behave as Google's documentation says.
package gcs
