package host

import (
	"slices"

	"github.com/noderota/noderota/internal/support/phrase"
	"github.com/noderota/noderota/internal/turn/history"
)

// readLimit is how many bytes of a host's file or a command's output are kept.
const readLimit = 64 << 10

// listOnce names a few of the items, without repeats. Kernels come first, since the node's history looks for them.
func listOnce(items []string) string {
	var kernels, others []string
	for _, item := range items {
		switch {
		case slices.Contains(kernels, item) || slices.Contains(others, item):
		case history.IsKernelPackage(item):
			kernels = append(kernels, item)
		default:
			others = append(others, item)
		}
	}
	return phrase.List(append(kernels, others...))
}
