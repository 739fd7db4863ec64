package gate

import (
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderota/noderota/internal/cluster/balancer"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/cluster/object"
	"github.com/noderota/noderota/internal/cluster/workload"
	"github.com/noderota/noderota/internal/rota/policy"
)

// Sources gives the gates the facts that cost requests. A gate asks only for those that it needs.
type Sources interface {
	// Nodes is asked often, and should be read once for a Case.
	Nodes() ([]node.Summary, error)
	// Pods lists those on the node of the Case.
	Pods() ([]*corev1.Pod, error)
	Workload(workload.Ref) (workload.Status, error)
	Required(policy.Requirement) (object.Finding, error)
	KuredLock() (string, error)
	// Alerts goes by the filters of a pool.
	Alerts(policy.Policy) (Alerts, error)
	// Balancers is empty for a caller that may not read them.
	Balancers() ([]balancer.Service, error)
	// AgentOn is workload.Assumed where the agents' DaemonSet is not known.
	AgentOn(workload.Site) (workload.Presence, error)

	HostActivity() (Activity, error)
	CanReboot() error
	SentinelError() error
}

// Activity is what keeps the host from rebooting.
type Activity struct {
	Busy bool
	// With is what it is or was last busy with, and LastBusy is when that was seen.
	With     string
	LastBusy time.Time
}

// Alerts are those that block.
type Alerts struct {
	Source string
	Alerts []string
	// PerNode says that another node could get another answer.
	PerNode bool
}

// ErrUnseen is the answer of a source that the caller does not have, as a command has no alert source.
// The gate then stands as the agents have last reported it.
var ErrUnseen = errors.New("only an agent can read this")

// Unseen is the Sources of a caller that has only the lock. One that has more embeds it.
type Unseen struct{}

func (Unseen) Nodes() ([]node.Summary, error)                 { return nil, ErrUnseen }
func (Unseen) Pods() ([]*corev1.Pod, error)                   { return nil, ErrUnseen }
func (Unseen) Workload(workload.Ref) (workload.Status, error) { return workload.Status{}, ErrUnseen }
func (Unseen) Required(policy.Requirement) (object.Finding, error) {
	return object.Finding{}, ErrUnseen
}
func (Unseen) KuredLock() (string, error)             { return "", ErrUnseen }
func (Unseen) Alerts(policy.Policy) (Alerts, error)   { return Alerts{}, ErrUnseen }
func (Unseen) Balancers() ([]balancer.Service, error) { return nil, ErrUnseen }
func (Unseen) AgentOn(workload.Site) (workload.Presence, error) {
	return workload.Presence{}, ErrUnseen
}
func (Unseen) HostActivity() (Activity, error) { return Activity{}, ErrUnseen }
func (Unseen) CanReboot() error                { return ErrUnseen }
func (Unseen) SentinelError() error            { return ErrUnseen }

// OnlyNodes is the Sources of a caller that has listed the nodes, and no more.
type OnlyNodes struct {
	Unseen
	Listed []node.Summary
}

func (s OnlyNodes) Nodes() ([]node.Summary, error) { return s.Listed, nil }
