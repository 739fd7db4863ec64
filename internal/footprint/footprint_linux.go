package footprint

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// ShedStartUpPages unmaps the program's unchanged pages. Registering every Kubernetes type touches
// nearly the whole file once; what is needed again comes back from the page cache.
func ShedStartUpPages() {
	program, err := os.Executable()
	if err != nil {
		return
	}
	smaps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		return
	}
	for _, m := range cleanMappings(string(smaps), program) {
		// A failure leaves the pages where they are, which is harmless.
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED)
	}
}

type mapping struct{ start, end uintptr }

// cleanMappings finds the read-only mappings of a file that hold no private copy, such as a loader's
// relocations. Only those lose nothing when they are dropped.
func cleanMappings(smaps, path string) []mapping {
	var clean []mapping
	var current mapping
	readOnly := false
	for line := range strings.Lines(smaps) {
		var next mapping
		var rights string
		if _, err := fmt.Sscanf(line, "%x-%x %s", &next.start, &next.end, &rights); err == nil {
			current, readOnly = next, !strings.Contains(rights, "w") && strings.HasSuffix(line, " "+path+"\n")
		} else if size, found := strings.CutPrefix(line, "Anonymous:"); found && readOnly && strings.TrimSpace(size) == "0 kB" {
			clean = append(clean, current)
		}
	}
	return clean
}
