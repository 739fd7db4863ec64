// Package footprint keeps a process that runs on every node from holding memory that it does not need.
package footprint

import (
	"os"
	"runtime/debug"
)

// CollectEarly lets garbage grow to a third of the live heap, not to all of it, unless GOGC is set.
// That costs little, since an agent allocates only while it lists the nodes.
func CollectEarly() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(33)
	}
}
