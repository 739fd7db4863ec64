package plan

import (
	"fmt"
	"time"

	"github.com/noderota/noderota/internal/cli/status"
	"github.com/noderota/noderota/internal/cluster/room"
	"github.com/noderota/noderota/internal/state/node"
	"github.com/noderota/noderota/internal/turn"
)

// repairer replaces a node that is down, whatever marks it has.
type repairer struct {
	name string
	// after is the least time that it is known to wait.
	after   time.Duration
	watches func(*status.Sighting) bool
}

var repairers = []repairer{
	{"AKS", 5 * time.Minute, hasLabel(node.AKSLabel)},
	{"a MachineHealthCheck of Cluster API", 5 * time.Minute, func(s *status.Sighting) bool { return s.HasMachine }},
	{"GKE", 10 * time.Minute, hasLabel("cloud.google.com/gke-nodepool")},
	{"Karpenter before 1.15", 10 * time.Minute, hasLabel(room.KarpenterPool)},
	{"EKS", 30 * time.Minute, hasLabel("eks.amazonaws.com/nodegroup")},
}

func hasLabel(key string) func(*status.Sighting) bool {
	return func(s *status.Sighting) bool { return s.Labels[key] != "" }
}

func outlastsRepairer(_ *planner, s *status.Sighting) string {
	longest := longestBoot(s)
	for _, r := range repairers {
		if longest > r.after && r.watches(s) {
			return fmt.Sprintf("a past reboot took %s, and %s may replace a node that is down for %.0f minutes", longest.Round(time.Second), r.name, r.after.Minutes())
		}
	}
	return ""
}

// longestBoot leaves out a turn in which the host never went down.
func longestBoot(s *status.Sighting) (longest time.Duration) {
	for _, entry := range s.History.Entries {
		for _, span := range entry.Phases {
			if span.Phase == turn.Rebooting && !entry.Booted.IsZero() {
				longest = max(longest, time.Duration(span.Seconds*float64(time.Second)))
			}
		}
	}
	return longest
}
