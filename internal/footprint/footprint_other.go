//go:build !linux

package footprint

// ShedStartUpPages does nothing where no agent runs.
func ShedStartUpPages() {}
