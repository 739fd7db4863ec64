package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderota/noderota/internal/settings"
	"github.com/noderota/noderota/internal/state/lock"
	"github.com/noderota/noderota/internal/state/node"
	"github.com/noderota/noderota/internal/state/policy"
	"github.com/noderota/noderota/internal/turn"
)

// rules are a policy as its author means it. The checks go by them, and the agents by the text.
type rules struct {
	pools       map[string]poolRules
	maxNodesOut int
	broken      bool
}

type poolRules struct {
	concurrency, percent int
	after                string
	soak                 time.Duration
	// opensAt is zero for a pool that is always open.
	opensAt time.Time
}

// pools is the state of a run with a policy.
type pools struct {
	rules     rules
	configMap *corev1.ConfigMap
	// widest and widestFleet are the largest limits that there have been, since a change rolls no turn back.
	widest      map[string]int
	widestFleet int
	// disturbed says that something has happened which may end a soak or a roll early.
	disturbed bool
	// busyUntil keeps a run going that has more to come.
	busyUntil time.Time
}

var poolNames = []string{"db", "web"}

func (w *world) hasPools() bool { return w.config.ConfigMap != "" }

func (m *machine) pool() string { return m.given.Labels["pool"] }

func (w *world) writePolicy() {
	r := rules{pools: map[string]poolRules{}, maxNodesOut: pick(w, 0, 0, 1, 2)}
	text := "pools:\n"
	for _, name := range poolNames {
		p := poolRules{concurrency: pick(w, 1, 1, 2, 3), percent: pick(w, 0, 0, 50), soak: pick(w, 0, 0, 20*time.Second, 2*time.Minute)}
		limit := fmt.Sprint(p.concurrency)
		if p.percent > 0 {
			limit = fmt.Sprint(p.percent, "%")
		}
		text += fmt.Sprintf("- {name: %s, selector: pool=%[1]s, concurrency: %s, canary-soak: %s", name, limit, p.soak)
		if name == "web" && w.chance(0.3) {
			p.after, text = "db", text+", after: [db]"
		}
		if w.chance(0.2) {
			p.opensAt = w.start.Add(pick(w, 2*time.Minute, 20*time.Minute))
			text += fmt.Sprintf(`, window: ["%s-23:00"]`, p.opensAt.Format("15:04"))
		}
		if w.chance(0.2) {
			text += ", lock-release-delay: 3m"
		}
		r.pools[name], text = p, text+"}\n"
		w.widest[name] = max(w.widest[name], p.limit(w.size))
	}
	if w.widestFleet = max(w.widestFleet, r.maxNodesOut); r.maxNodesOut > 0 {
		text += fmt.Sprintf("max-nodes-out: %d\n", r.maxNodesOut)
	} else {
		w.widestFleet = w.size
	}
	w.putPolicy(r, text)
}

func (p poolRules) limit(size int) int {
	if p.percent > 0 {
		return max(1, size*p.percent/100)
	}
	return p.concurrency
}

func (w *world) putPolicy(r rules, text string) {
	w.note("policy %s", strings.ReplaceAll(text, "\n", " "))
	w.rules, w.configMap = r, nil
	if text != "" {
		w.configMap = &corev1.ConfigMap{Data: map[string]string{settings.PolicyKey: text}}
		w.configMap.ResourceVersion = w.nextVersion()
	}
	w.wake(policyStream)
}

func (w *world) changePolicy() {
	if !w.hasPools() {
		return
	}
	w.disturbed = true
	if w.chance(0.3) {
		w.count("policy broken", "admin")
		w.putPolicy(rules{broken: true}, pick(w, "", "concurrency: many"))
		w.after(w.upTo(2*time.Minute), w.writePolicy)
		return
	}
	w.count("policy changed", "admin")
	w.writePolicy()
}

func (w *world) pausePool(m *machine) {
	if w.hasPools() {
		w.count("pool paused", m.pool())
		w.editLock(func(s *lock.State) {
			s.Pauses = append(s.Pauses, lock.Pause{Pool: m.pool(), Reason: "test", Since: w.now, Until: w.now.Add(w.upTo(3 * time.Minute))})
		})
	}
}

// policyForCommand is what a command reads.
func (w *world) policyForCommand() policy.Policy {
	if !w.hasPools() {
		return w.config.Policy
	}
	loaded, _ := settings.LoadPolicy(w.config.Policy, "", w.configMap, nil)
	return loaded
}

type policyAPI struct{ *process }

func (p policyAPI) Watched(context.Context) (*corev1.ConfigMap, error) {
	stale, err := p.watched(policyStream)
	if stale != nil {
		return stale.configMap, nil
	}
	return p.world.configMap, err
}

func (p policyAPI) Fetch(context.Context) (*corev1.ConfigMap, error) {
	if err := p.request(); err != nil {
		return nil, err
	}
	return p.world.configMap, nil
}

func (w *world) inPool(pool string, is func(*machine) bool) (names []string) {
	for _, m := range w.machines {
		if (pool == "" || m.pool() == pool) && is(m) {
			names = append(names, m.name)
		}
	}
	return names
}

// checkPoolLimits is promise 3 for each pool and over all, at any moment.
func (w *world) checkPoolLimits() {
	tolerated := min(len(w.inPool("", func(m *machine) bool { return m.isOut() && m.hasFailed() })), w.config.MaxFailedNodes)
	for _, pool := range poolNames {
		if out := w.inPool(pool, (*machine).isOut); len(out) > w.widest[pool]+tolerated {
			w.breaks("promise 3: %v of pool %s are out, whose limit is %d", out, pool, w.widest[pool])
		}
	}
	if out := w.inPool("", (*machine).isOut); len(out) > w.widestFleet+tolerated {
		w.breaks("promise 3: %v are out, at max-nodes-out %d", out, w.widestFleet)
	}
}

// checkPoolsAtTake holds a turn that starts to the policy as it is at that moment.
func (w *world) checkPoolsAtTake(taker *machine, before lock.State) {
	pool, p := taker.pool(), w.rules.pools[taker.pool()]
	// Nobody can tell where a new policy puts a node that has no Node.
	hasSlot := func(m *machine) bool {
		h, holds := w.lock.Holder(m.name)
		return holds && h.Failure == "" && (m.node != nil || h.Pool == m.pool())
	}
	limit := p.limit(len(w.inPool(pool, func(*machine) bool { return true })))
	paused := slices.ContainsFunc(before.ActivePauses(w.now.Add(max(0, taker.skew))), func(pause lock.Pause) bool { return pause.Pool == "" || pause.Pool == pool })
	switch out, all := w.inPool(pool, hasSlot), w.inPool("", hasSlot); {
	case w.rules.broken || paused:
		w.breaks("%s takes the lock under a broken policy, or while its pool is paused", taker.name)
	case len(out) > limit:
		w.breaks("%v of pool %s have a slot, and its limit is %d", out, pool, limit)
	case w.rules.maxNodesOut > 0 && len(all) > w.rules.maxNodesOut:
		w.breaks("%v have a slot, at max-nodes-out %d", all, w.rules.maxNodesOut)
	case len(w.inPool(pool, hasSlot)) < len(all):
		w.counts["two pools roll at once"]++
	}
	if taker.node != nil && !node.Summarize(taker.node).SeeksCure() {
		w.checkOrder(taker, p)
		w.checkCanary(taker, p)
		w.checkStarvation(taker)
	}
}

// settled says that no watch lags behind the machine's Node.
func (m *machine) settled() bool {
	return m.node != nil && m.world.now.Sub(m.writtenAt) > 45*time.Second
}

func (w *world) checkOrder(taker *machine, p poolRules) {
	unfinished := func(m *machine) bool {
		s := m.summary()
		return m.settled() && (w.lock.Holds(m.name) ||
			(s.Phase == turn.Waiting && s.Ready && !s.Leaving && s.Blocked.Gate != turn.GateRebootLoop && !slices.Contains(w.lock.Absent, m.name)))
	}
	if earlier := w.inPool(p.after, unfinished); p.after != "" && len(earlier) > 0 && !taker.summary().Urgent {
		w.breaks("%s takes the lock before %v of pool %s are done", taker.name, earlier, p.after)
	}
}

// checkCanary lets no second node of a pool have the update before the first has soaked.
func (w *world) checkCanary(taker *machine, p poolRules) {
	pool := taker.pool()
	if p.soak == 0 || w.disturbed || taker.summary().Hold {
		return
	}
	for _, m := range w.machines {
		if m.pool() == pool && !m.backAt.IsZero() && w.now.Sub(m.backAt) >= p.soak {
			w.counts["canary passed"]++
			return
		}
	}
	isCanary := func(m *machine) bool {
		h, holds := w.lock.Holder(m.name)
		return m != taker && (!m.backAt.IsZero() || (holds && !h.Hold))
	}
	if canaries := w.inPool(pool, isCanary); len(canaries) > 0 {
		w.breaks("%s takes the lock before the canary %v has soaked", taker.name, canaries)
	}
}

// mostOvertakes is how often one node may go while a node of another pool could have gone all along.
const mostOvertakes = 2

func (w *world) checkStarvation(taker *machine) {
	for _, m := range w.machines {
		if m.pool() == taker.pool() || !m.couldGo() || taker.summary().Urgent {
			m.overtakenBy = nil
			continue
		}
		m.overtakenBy = append(m.overtakenBy, taker.name)
		if strings.Count(strings.Join(m.overtakenBy, ""), taker.name) > mostOvertakes {
			w.breaks("pool %s starves: %v have gone while %s could", m.pool(), m.overtakenBy, m.name)
		}
	}
}

// couldGo reports a waiting node that nothing but another pool could be keeping from its turn.
func (m *machine) couldGo() bool {
	w, p, s := m.world, m.world.rules.pools[m.pool()], m.summary()
	paused := slices.ContainsFunc(w.lock.ActivePauses(w.now.Add(-largestSkew)), func(pause lock.Pause) bool { return pause.Pool == "" || pause.Pool == m.pool() })
	busy := w.inPool(m.pool(), func(other *machine) bool {
		_, _, soaks := w.lock.Canary(other.name)
		return soaks || w.lock.Holds(other.name)
	})
	return w.now.Sub(w.start) > stormLength+5*time.Minute && w.lock.Queues(&s) && !s.ControlPlane && m.process != nil && !slices.Contains(w.lock.Absent, m.name) &&
		w.config.Gates.TopologyKey == "" && w.needed+len(w.budgets) == 0 && p.after == "" && !paused && len(busy) == 0 && w.now.After(p.opensAt.Add(largestSkew))
}

// checkIndependence looks now and then for a node that waits although the lock has room and nothing stops it.
func (w *world) checkIndependence() {
	hasRoom := w.rules.maxNodesOut == 0 || len(w.lock.Holders) < w.rules.maxNodesOut
	isTroubled := len(w.inPool("", func(m *machine) bool { return m.dead || !m.ready() || m.summary().Health.Fault != "" })) > 0 ||
		len(w.lock.Failed())+len(w.lock.Lost) > 0 || w.kuredLock != ""
	for _, m := range w.machines {
		if !m.couldGo() || !hasRoom || isTroubled || !m.settled() {
			m.passedOver = 0
		} else if m.passedOver++; m.passedOver > 3 {
			w.breaks("pool %s is held up by another: %s", m.pool(), w.describe())
		}
	}
	w.after(time.Minute, w.checkIndependence)
}

// askAgain has one pool's nodes want turn after turn, which would starve the other in an unfair queue.
func (m *machine) askAgain(times int) {
	if m.node != nil && !m.down && !m.goingDown && m.record.Phase == turn.Idle && m.node.Annotations[node.RequestAnnotation] == "" {
		m.editNode(func(n *corev1.Node) { n.Annotations[node.RequestAnnotation] = fmt.Sprint(m.world.version) })
		times--
	}
	if times > 0 && !m.dead {
		m.world.after(5*time.Second, func() { m.askAgain(times) })
	}
}

func (m *machine) summary() node.Summary {
	if i := slices.IndexFunc(m.world.summaries, func(s node.Summary) bool { return s.Name == m.name }); i >= 0 {
		return m.world.summaries[i]
	}
	return node.Summary{}
}

// planPools may let one pool arrive late, while the other keeps asking.
func (w *world) planPools() {
	w.after(stormLength, w.checkIndependence)
	if !w.chance(0.2) {
		return
	}
	w.count("greedy pool", "web")
	late := stormLength + 6*time.Minute
	w.busyUntil = w.start.Add(late + time.Minute)
	for _, m := range w.machines {
		times := map[string]int{"web": 4, "db": 1}[m.pool()]
		w.after(late+w.upTo(20*time.Second), func() { m.askAgain(times) })
	}
}
