// Package due has the ways to be due for a reboot that need no sentinel: a long uptime, and a Node's conditions. It does no I/O.
package due

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderota/noderota/internal/support/moment"
)

// spreadShare is the part of MaxUptime, before its end, over which the nodes become due.
const spreadShare = 0.1

// Rules are --max-uptime and --reboot-on-condition. With the zero value no node is due.
type Rules struct {
	MaxUptime  time.Duration
	Conditions []string
}

// Facts are what the rules are applied to.
type Facts struct {
	Now time.Time
	// Booted is zero if it is not known.
	Booted time.Time
	// Spread is between 0 and 1, and always the same for one node.
	Spread     float64
	Conditions []corev1.NodeCondition
}

// Verdict says whether the node is due.
type Verdict struct {
	// Causes is empty for a node that is not.
	Causes []string
	// Survived says that every cause has outlasted a reboot already, so another is unlikely to help.
	Survived bool
	// At is when the uptime makes the node due, and zero for never.
	At time.Time
}

// Judge applies the rules.
func (r Rules) Judge(f Facts) (v Verdict) {
	survivors := 0
	for _, condition := range f.Conditions {
		if r.names(condition) && holdsOnThisBoot(condition, f.Booted) {
			v.Causes = append(v.Causes, "the Node condition "+string(condition.Type))
			if since := condition.LastTransitionTime; !since.IsZero() && !since.After(f.Booted) {
				survivors++
			}
		}
	}
	if r.MaxUptime > 0 && !f.Booted.IsZero() {
		v.At = f.Booted.Add(r.MaxUptime - time.Duration(f.Spread*spreadShare*float64(r.MaxUptime)))
	}
	if moment.HasCome(v.At, f.Now) {
		v.Causes = append(v.Causes, fmt.Sprintf("its uptime (--max-uptime=%s)", inDays(r.MaxUptime)))
	}
	v.Survived = survivors > 0 && survivors == len(v.Causes)
	return v
}

func (r Rules) names(condition corev1.NodeCondition) bool {
	return slices.ContainsFunc(r.Conditions, func(name string) bool { return strings.EqualFold(name, string(condition.Type)) })
}

// holdsOnThisBoot ignores a True from before the boot, which stands until its detector runs again.
func holdsOnThisBoot(condition corev1.NodeCondition, booted time.Time) bool {
	reported := moment.Later(condition.LastHeartbeatTime.Time, condition.LastTransitionTime.Time)
	return condition.Status == corev1.ConditionTrue && (reported.IsZero() || reported.After(booted))
}

func inDays(length time.Duration) string {
	const day = 24 * time.Hour
	if length%day == 0 {
		return fmt.Sprintf("%dd", length/day)
	}
	return length.String()
}
