//go:build !linux && !darwin

package lake

// processScope is unknown here, so a dead run's lease has to expire.
func processScope() string { return "" }
