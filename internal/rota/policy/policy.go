// Package policy holds the rules of a roll as plain values.
package policy

import (
	"time"

	"github.com/noderota/noderota/internal/cluster/workload"
	"github.com/noderota/noderota/internal/rota/policy/calendar"
)

// Policy is what decides who may go. Agents publish it beside the lock, so that the commands judge as they do.
// It holds no secret.
type Policy struct {
	Concurrency    int           `json:"concurrency"`
	MaxFailedNodes int           `json:"maxFailedNodes"`
	MaxLostNodes   int           `json:"maxLostNodes,omitempty"`
	LockTTL        time.Duration `json:"lockTTL"`
	Gates          Gates         `json:"gates"`
	Drain          Drain         `json:"drain"`
	// AlertSources describes them; only the agents can ask them.
	AlertSources []string  `json:"alerts,omitempty"`
	Kured        KuredLock `json:"kured"`
	// Agents is their own DaemonSet, if it is known.
	Agents workload.Ref `json:"agents,omitzero"`
}

// KuredLock names the DaemonSet annotation in which kured keeps its own lock.
type KuredLock struct {
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	Annotation string `json:"annotation"`
}

// Drain says how a node is emptied.
type Drain struct {
	// Timeout is zero for none.
	Timeout time.Duration `json:"timeout"`
	// GracePeriod is in seconds, and negative for each pod's own.
	GracePeriod int    `json:"gracePeriod"`
	PodSelector string `json:"podSelector"`
	// SkipWaitForDeleteTimeout is in seconds, and zero for never.
	SkipWaitForDeleteTimeout int           `json:"skipWaitForDeleteTimeout"`
	Surge                    bool          `json:"surge"`
	SurgeTimeout             time.Duration `json:"surgeTimeout"`
	VolumeTimeout            time.Duration `json:"volumeTimeout"`
}

// Gates are the settings of the gates.
type Gates struct {
	Calendar calendar.Calendar `json:"calendar"`
	// BlockingPods holds label selectors.
	BlockingPods []string `json:"blockingPods,omitempty"`
	Quorum       []Quorum `json:"quorum,omitempty"`
	MaxUnready   Limit    `json:"maxUnready"`
	// MaxCordoned is nil when cordoned nodes do not count.
	MaxCordoned *Limit `json:"maxCordoned,omitempty"`
	TopologyKey string `json:"topologyKey,omitempty"`
	// LeavesBalancers says that a turn takes its node out of the load balancers.
	LeavesBalancers bool `json:"leavesBalancers,omitempty"`
}
