package sim

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/internal/agent"
	"github.com/noderota/noderota/internal/drain"
	"github.com/noderota/noderota/internal/drain/fit"
	"github.com/noderota/noderota/internal/gate"
	"github.com/noderota/noderota/internal/state/policy"
	"github.com/noderota/noderota/internal/state/workload"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/turn"
)

// Only a run with tenants has requests, or a drain that is given up.
func (p *process) Room(context.Context) fit.Source                        { return fit.NewListing(nil, nil) }
func (p *process) Obstructs(context.Context, turn.Obstacle) (bool, error) { return false, nil }

// tenantAPI is the cluster of an agent in a run with tenants.
type tenantAPI struct {
	*process
	all   *tenancy
	drain tenantDrain
}

func (p *process) cluster() agent.Cluster {
	if p.world.tenancy == nil {
		return p
	}
	return &tenantAPI{process: p, all: p.world.tenancy}
}

func (a *tenantAPI) read(how agent.Freshness) (err error) {
	if how == agent.Fresh {
		return a.request()
	}
	_, err = a.watched(workloadStream)
	return err
}

func (a *tenantAPI) podsHere() []*tenantPod {
	return a.all.where(func(p *tenantPod) bool { return p.on == a.machine })
}

func (a *tenantAPI) Pods(ctx context.Context, how agent.Freshness) ([]*corev1.Pod, error) {
	daemons, err := a.process.Pods(ctx, how)
	return append(daemons, objectsOf(a.podsHere())...), err
}

func (a *tenantAPI) UnscheduledPods(context.Context) ([]*corev1.Pod, error) {
	return objectsOf(a.all.where(func(p *tenantPod) bool { return p.on == nil })), a.read(agent.Watched)
}

func (a *tenantAPI) Workload(ctx context.Context, ref workload.Ref, how agent.Freshness) (workload.Status, error) {
	if ref.Kind == workload.DaemonSet {
		return a.process.Workload(ctx, ref, how)
	}
	err := a.read(how)
	return a.all.statusOf(ref), err
}

func (a *tenantAPI) CountReady(_ context.Context, moved []workload.Moved) []workload.Moved {
	for i := 0; i < len(moved) && a.request() == nil; i++ {
		moved[i].Ready = a.all.statusOf(moved[i].Ref()).ReadyPods()
	}
	return moved
}

func (a *tenantAPI) Room(context.Context) fit.Source { return a }

func (a *tenantAPI) PodsOn(name string) ([]fit.Pod, error) {
	return a.placed(func(p *tenantPod) bool { return p.node() == name })
}

func (a *tenantAPI) PodsIn(namespace string) ([]fit.Pod, error) {
	return a.placed(func(p *tenantPod) bool { return p.object().Namespace == namespace })
}

func (a *tenantAPI) placed(selects func(*tenantPod) bool) (pods []fit.Pod, _ error) {
	for _, p := range a.all.running {
		if selects(p) && fit.Counts(p.object()) {
			if p.needs == nil {
				p.needs = fit.NeedsOf(p.object())
			}
			pod := fit.PodWith(p.object(), p.needs)
			pod.Leaving = pod.Leaving || p.stopping
			pods = append(pods, pod)
		}
	}
	return pods, a.read(agent.Watched)
}

func (a *tenantAPI) Reach(_, claim string) (*corev1.NodeSelector, error) {
	named := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{claim}}
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{named}}}}, nil
}

func (a *tenantAPI) Budgets(_ context.Context, need gate.Need) (budgets []gate.Budget, _ error) {
	if need < gate.ShutBudgets {
		return nil, nil
	}
	for _, of := range a.all.tenants {
		if of.minAvailable == 0 {
			continue
		}
		budget := gate.Budget{
			Name: of.ref.Namespace + "/" + of.ref.Name, Needed: of.minAvailable, Spare: of.replicas - of.minAvailable, Ready: a.all.readyOf(of),
			Pods: map[string]int{}, Pinned: of.kind == pinned,
		}
		for _, p := range a.all.where(func(p *tenantPod) bool { return p.tenant == of && p.ready && !p.stopping }) {
			budget.Pods[p.node()]++
		}
		budgets = append(budgets, budget)
	}
	return budgets, a.read(agent.Watched)
}

func (a *tenantAPI) Obstructs(_ context.Context, obstacle turn.Obstacle) (bool, error) {
	err := a.request()
	return a.all.count(func(p *tenantPod) bool {
		lacksRoom := a.all.count(func(other *tenantPod) bool { return other.tenant == p.tenant && other.on == nil }) > 0
		isLast := p.ready && a.all.readyOf(p.tenant) == 1 && !lacksRoom
		return p.name == string(obstacle.UID) && (a.all.refuses(p) || (obstacle.Gate == turn.GateLastPod && isLast))
	}) > 0, err
}

func (a *tenantAPI) UndoSurges(context.Context) error {
	err := a.request()
	for _, p := range a.podsHere() {
		if p.released && !p.stopping && err == nil {
			a.all.adopt(p)
		}
	}
	return err
}

// refuses is the API server's answer for a PDB.
func (t *tenancy) refuses(p *tenantPod) bool {
	return p.minAvailable > 0 && p.ready && !p.stopping && t.readyOf(p.tenant) <= p.minAvailable
}

// tenantDrain is what a drain remembers, and a killed agent forgets.
type tenantDrain struct {
	began, movedAt time.Time
	waits          map[*tenantPod]*drain.LastPod
}

// Drain stands in for the watches and the requests of package drain. The verdict on a last pod is that package's own.
func (a *tenantAPI) Drain(ctx context.Context, since time.Time, settings policy.Drain, guard drain.Guard) drain.Progress {
	if !a.drain.began.Equal(since) {
		a.drain = tenantDrain{began: since, movedAt: a.Now(), waits: map[*tenantPod]*drain.LastPod{}}
	}
	a.streams[workloadStream].read = true
	progress := drain.Progress{Reason: "waiting for pods to stop"}
	retry := drain.Progress{Reason: "cannot evict", RetryAt: a.Now().Add(5 * time.Second)}
	if a.request() != nil {
		return retry
	}
	here := a.podsHere()
	if progress.GivenUp.Block = guard.Objects(objectsOf(here)); progress.GivenUp.Holds() || len(here) == 0 {
		progress.Done = !progress.GivenUp.Holds()
		return progress
	}
	if !guard.MayEvict(ctx).Open {
		return retry
	}
	var free, held []*tenantPod
	for i, p := range here {
		hasSibling := slices.ContainsFunc(here[i+1:], func(other *tenantPod) bool { return other.tenant == p.tenant && other.ready && !other.stopping })
		switch {
		case p.stopping:
			a.drain.movedAt = a.Now()
		case a.all.refuses(p):
			held = append(held, p)
		case p.ready && p.kind != batch && p.minAvailable == 0 && !hasSibling && a.keepsLast(p, settings, guard, &progress):
			a.drain.movedAt, held = a.Now(), append(held, p)
		default:
			free = append(free, p)
		}
	}
	a.giveUpIfStuck(held, &progress)
	// Other agents get their chance between the look at a workload and the eviction.
	for len(free) > 0 && a.world.depth == 0 && a.world.chance(0.9) && a.world.runAnyAgent() {
		continue
	}
	for _, p := range free {
		if progress.GivenUp.Holds() || (p.home != nil && slices.ContainsFunc(held, func(other *tenantPod) bool { return other.home == nil || a.all.refuses(other) })) {
			continue
		}
		if a.request() != nil {
			return retry
		}
		if !a.all.refuses(p) {
			a.all.checkEviction(p)
			a.all.stop(p)
			a.all.reconcile()
		}
	}
	return progress
}

func (a *tenantAPI) keepsLast(p *tenantPod, settings policy.Drain, guard drain.Guard, progress *drain.Progress) bool {
	hasOtherNode := slices.ContainsFunc(a.world.machines, func(m *machine) bool { return m != p.on && m.takesPods() })
	if p.kind == surgeable && !p.released && hasOtherNode {
		a.world.count("surge", p.name)
		p.released = true
		a.all.changed(p)
		a.all.reconcile()
	}
	if p.replicas == 1 && !p.released {
		return false
	}
	now, ahead := a.Now(), guard.NodesAhead()
	prospect := a.all.statusOf(p.ref).ProspectWithout(workload.Pod{UID: types.UID(p.name), Node: p.on.name, Detached: p.released}, func(name string) bool { return !slices.Contains(ahead, name) })
	wait := a.drain.waits[p]
	if wait == nil {
		wait = &drain.LastPod{Since: now, Deadline: guard.Patience().Deadline(settings, a.drain.began, now), WasFailing: prospect.Outlook == workload.Failing}
		a.drain.waits[p] = wait
	}
	hadRoom := wait.Outlook != workload.NoRoom
	if wait.Outlook, wait.AwaitsNodes = prospect.Outlook, p.replicas > 1 && len(ahead) > 0; hadRoom || wait.AwaitsNodes {
		wait.NoRoomSince = now
	}
	fate, until := guard.Patience().Decide(*wait, settings, now)
	switch fate {
	case drain.Waits:
		progress.Reason, progress.RetryAt = "pod "+p.name+" waits for its replacement", moment.Sooner(progress.RetryAt, until)
	case drain.Stays:
		progress.GivenUp = obstacleOf(p, turn.GateLastPod, wait.Since)
	}
	return fate == drain.Waits || fate == drain.Stays
}

func (a *tenantAPI) giveUpIfStuck(held []*tenantPod, progress *drain.Progress) {
	for _, p := range held {
		end := a.drain.movedAt.Add(drain.StallLimit)
		if p.minAvailable == p.replicas || p.cannotPull {
			end = a.drain.movedAt.Add(drain.HopelessLimit)
		}
		switch {
		case !a.all.refuses(p):
		case a.Now().Before(end):
			progress.RetryAt = moment.Sooner(progress.RetryAt, end)
		default:
			progress.GivenUp = obstacleOf(p, turn.GateStuckDrain, a.drain.movedAt)
		}
	}
}

func obstacleOf(p *tenantPod, at turn.Gate, since time.Time) turn.Obstacle {
	return turn.Obstacle{Block: turn.Block{Gate: at, Subject: p.ref.Namespace + "/" + p.name, Reason: "pod " + p.name + " cannot go"}, UID: types.UID(p.name), Since: since}
}
