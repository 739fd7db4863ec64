package drain

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/internal/support/moment"
)

// culpritPatience is more than a healthy drain waits for one pod's PDB.
const culpritPatience = time.Minute

// Culprit is a pod or a PDB that delays a drain, and whose team can act.
type Culprit struct {
	Object  corev1.ObjectReference
	Blocker Blocker
}

// Culprits finds each culprit of a drain once.
type Culprits struct {
	// started names the drain that the rest is about.
	started time.Time
	since   map[types.UID]time.Time
	found   map[types.UID]bool
	// left counts the pods that the drain last waited for.
	left int
}

// Find returns the objects that have now blocked for a while in which no pod went, and when the next will have.
func (c *Culprits) Find(blockers []Blocker, started, now time.Time, timeout time.Duration) (culprits []Culprit, next time.Time) {
	if !started.Equal(c.started) || c.found == nil {
		*c = Culprits{started: started, found: map[types.UID]bool{}}
	}
	if len(blockers) < c.left {
		c.since = nil
	}
	patience := culpritPatience
	if timeout > 0 {
		patience = min(patience, timeout/2)
	}
	since := map[types.UID]time.Time{}
	for _, blocker := range blockers {
		// A pod that stops as it should, or waits for us, is not for its team to fix.
		if !slices.Contains([]BlockerKind{Failed, Refused, Budget, Overdue, Surging, Finalizer}, blocker.Kind) {
			continue
		}
		for _, object := range blocker.objects {
			first, known := c.since[object.UID]
			if !known {
				first = now
			}
			since[object.UID] = first
			switch at := first.Add(patience); {
			case c.found[object.UID]:
			case now.Before(at) && blocker.Kind != Failed:
				next = moment.Sooner(next, at)
			default:
				c.found[object.UID] = true
				culprits = append(culprits, Culprit{Object: object, Blocker: blocker})
			}
		}
	}
	c.since, c.left = since, len(blockers)
	return culprits, next
}
