// Package agent is the DaemonSet's process: it observes, asks turn for the next step, and carries it out.
package agent

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"github.com/noderota/noderota/internal/agent/alerts"
	"github.com/noderota/noderota/internal/agent/fleetlock"
	"github.com/noderota/noderota/internal/agent/hook"
	"github.com/noderota/noderota/internal/agent/host"
	"github.com/noderota/noderota/internal/agent/report"
	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/drain"
	"github.com/noderota/noderota/internal/drain/fit"
	"github.com/noderota/noderota/internal/gate"
	"github.com/noderota/noderota/internal/settings"
	"github.com/noderota/noderota/internal/state/balancer"
	"github.com/noderota/noderota/internal/state/lock"
	"github.com/noderota/noderota/internal/state/node"
	"github.com/noderota/noderota/internal/state/policy"
	"github.com/noderota/noderota/internal/state/workload"
	"github.com/noderota/noderota/internal/turn"
	"github.com/noderota/noderota/internal/turn/history"
)

// Parts is everything outside an Agent. Run supplies the real ones, and the simulation its own.
type Parts struct {
	// Config.Policy is kept at the rules of the node's own pool.
	Config   settings.Agent
	Node     kube.Remote[*corev1.Node]
	Lease    kube.Remote[*coordinationv1.Lease]
	Listener Listener
	// Policy is nil without --policy.
	Policy  kube.Readable[*corev1.ConfigMap]
	Cluster Cluster
	Machine Machine
	// Updater is nil without --fleetlock.
	Updater Updater
	// Hooks may be nil without --hook.
	Hooks    HookRunner
	Reporter Reporter
	Clock    clock.PassiveClock
	Log      logrus.FieldLogger
}

// Listener is the watch behind Parts.Lease.
type Listener interface {
	// HearAll says whether to hear every change, or only those that are addressed to the node.
	HearAll(bool)
}

// Freshness is how a read is answered.
type Freshness bool

const (
	// Watched answers from a watch, and has a change start another reconcile.
	Watched Freshness = false
	// Fresh asks the API server.
	Fresh Freshness = true
)

// Cluster is what an agent reads and does beyond its own Node and the Lease.
type Cluster interface {
	// Nodes, Node and Budgets are always Watched. Node is zero for one that does not exist.
	Nodes(ctx context.Context) ([]node.Summary, error)
	Node(ctx context.Context, name string) (node.Summary, error)
	Budgets(ctx context.Context, need gate.Need) ([]gate.Budget, error)
	// Room is always Watched, and Obstructs always Fresh.
	Room(ctx context.Context) fit.Source
	Obstructs(ctx context.Context, obstacle turn.Obstacle) (bool, error)
	// KeepWatches has the open watches of Nodes, room, workloads, Services and kured's lock outlast the next Sweep.
	KeepWatches()
	HasOneNode(ctx context.Context) (bool, error)
	NodesInTurn(ctx context.Context) ([]*corev1.Node, error)
	FetchNode(ctx context.Context, name string) (*corev1.Node, error)
	Kured(ctx context.Context, how Freshness) (lock.Kured, error)
	// CountReady fills in the workloads' ready pods, where it can. Moved lists what the nodes' turns have moved of one.
	CountReady(ctx context.Context, moved []workload.Moved) []workload.Moved
	Moved(ctx context.Context, ref workload.Ref) ([]workload.Moved, error)
	// Workload is always Fresh for a kind without revisions.
	Workload(ctx context.Context, ref workload.Ref, how Freshness) (workload.Status, error)
	// Pods lists the agent's own node.
	Pods(ctx context.Context, how Freshness) ([]*corev1.Pod, error)
	// UnscheduledPods and Balancers are always Watched.
	UnscheduledPods(ctx context.Context) ([]*corev1.Pod, error)
	Balancers(ctx context.Context) ([]balancer.Service, error)
	// PodsOf lists a DaemonSet's pods on one node.
	PodsOf(ctx context.Context, set *appsv1.DaemonSet, node string) ([]*corev1.Pod, error)
	DaemonSet(ctx context.Context, ref workload.Ref) (*appsv1.DaemonSet, error)
	DaemonSets(ctx context.Context) ([]DaemonSet, error)
	Required(ctx context.Context, required policy.Requirement) (policy.Finding, error)
	Alerts(ctx context.Context, rules policy.AlertRules, node string) (alerts.Finding, error)
	// Drain makes one pass of the drain that began at since.
	Drain(ctx context.Context, since time.Time, settings policy.Drain, guard drain.Guard) drain.Progress
	UndoSurges(ctx context.Context) error
	// Sweep ends the watches that nothing has read since the last Sweep.
	Sweep()
}

// DaemonSet is what is kept of one in a listing. Works says that it has a ready pod somewhere.
type DaemonSet struct {
	turn.Daemon
	Placement workload.Placement
	Works     bool
}

// Machine is the agent's host.
type Machine interface {
	Boot() (host.Boot, error)
	BootTime() time.Time
	// Sentinel gives the result of the latest look at it.
	Sentinel() Sentinel
	// Running and PendingUpdate are as in package host.
	Running() string
	PendingUpdate(ctx context.Context) host.Update
	Busy(ctx context.Context) (string, error)
	CanReboot(ctx context.Context) error
	// StartReboot returns at once. It calls done with the result, and then starts another reconcile.
	StartReboot(done func(error))
}

// Updater is the host's own, as a fleetlock.Server knows it.
type Updater interface {
	Wish() fleetlock.Wish
	Grant(until time.Time)
}

// HookRunner calls the hooks that are URLs or host commands.
type HookRunner interface {
	// Start returns at once. Unless the call is stopped, it calls done once that has ended, and then starts another reconcile.
	Start(h hook.Hook, call hook.Call, limit time.Duration, done func(hook.Answer)) (stop func())
}

// Sentinel is one look at it. With Err there was no answer.
type Sentinel struct {
	Set    bool
	Reason string
	Err    error
	// Blind is as in host.Description.
	Blind string
	// Update names the kernel or image that any boot would bring, if the host says.
	Update string
}

// Reporter tells people what happens. Only Flush blocks.
type Reporter interface {
	Show(report.Snapshot)
	Tell(report.Event)
	Notify(kind report.Message, detail string)
	Ended(history.Entry)
	Flush(ctx context.Context)
}
