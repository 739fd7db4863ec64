package agent

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/internal/agent/report"
	"github.com/noderota/noderota/internal/drain"
)

// culpritPatience is more than a healthy drain waits for one pod's PDB.
const culpritPatience = time.Minute

// culprits are the pods and PDBs that delay a drain. Their teams are told in their own namespaces.
type culprits struct {
	// drain is the start of the drain that the rest is about.
	drain time.Time
	since map[types.UID]time.Time
	told  map[types.UID]bool
	// left counts the pods that the drain waited for when one last went.
	left int
}

// tellOfCulprits writes one Event in a drain for each object, once it has blocked for a while in which no pod went.
func (n *narrator) tellOfCulprits(blockers []drain.Blocker) {
	s, c := n.store, &n.culprits
	if started := s.record.Drain.Started; !started.Equal(c.drain) || c.told == nil {
		c.drain, c.since, c.told = started, nil, map[types.UID]bool{}
	}
	if len(blockers) < c.left {
		c.since = nil
	}
	patience := culpritPatience
	if timeout := s.config.Drain.Timeout; timeout > 0 {
		patience = min(patience, timeout/2)
	}
	since := map[types.UID]time.Time{}
	for _, blocker := range blockers {
		for _, object := range blocker.Culprits() {
			first, known := c.since[object.UID]
			if !known {
				first = s.now
			}
			since[object.UID] = first
			at := first.Add(patience)
			if n.alarm.set(at); c.told[object.UID] || (s.now.Before(at) && blocker.Kind != drain.Failed) {
				continue
			}
			c.told[object.UID] = true
			n.parts.Reporter.Tell(report.Event{About: object, Reason: report.BlocksDrain, Message: fmt.Sprintf("node %s cannot be drained: %s", s.name(), blocker)})
		}
	}
	c.since, c.left = since, len(blockers)
}
