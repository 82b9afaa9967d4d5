// Package quality holds the tests of Validate, reports, sidecars, replay and doctor, which run whole pipelines.
package quality
