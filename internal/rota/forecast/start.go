package forecast

import (
	"cmp"
	"time"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/rota/policy"
	"github.com/noderota/noderota/internal/turn"
)

// member is a node as the run has it.
type member struct {
	node.Summary
	pool      *pool
	line      *line
	position  int
	notBefore time.Time
	holdFor   time.Duration
	// staysCordoned is the cordon that others gave it.
	staysCordoned bool

	// These describe its turn. A zero endAt is never.
	slot                                lock.Holder
	startAt, recheckAt, rebootAt, endAt time.Time
	rollbacks                           int
}

// pool is what the run knows of one.
type pool struct {
	length       length
	windowCloses time.Time
	// latest was rebooted last. The others are expected to boot the same system.
	latest node.Summary
	// changes counts its slots that were freed and its canaries that passed.
	changes int
}

// crowd is the nodes that a gate stops together, when it stops everyone.
type crowd struct {
	pool                    *pool
	urgent, hold, seeksCure bool
}

// kind is the nodes that the gates cannot tell apart.
type kind struct {
	crowd
	domain          gate.Domain
	ready, cordoned bool
	reported        turn.Gate
}

// line has the waiting nodes of one kind, in the order of the queue.
type line struct {
	crowd   crowd
	waiting []*member
	// Its own gates are closed until opensAt, or open until closesAt. With givenUp, they stay closed.
	opensAt, closesAt time.Time
	givenUp           bool
	// stop is the last one that it met, when its pool had seen that many changes.
	stop      gate.Stop
	stoppedAt int
}

func newRun(c Cluster, rules policy.Policy, lengths lengths) *run {
	r := &run{now: c.Now, lock: c.Lock.Clone(), members: map[string]*member{}, kinds: map[kind]*line{}, sketch: sketch{drawn: map[*member]bool{}}}
	r.result = Forecast{Measured: lengths.measured, Turns: map[string]Turn{}, Untimed: map[string]turn.Block{}}
	pools, summaries := map[string]*pool{}, make([]node.Summary, len(c.Nodes))
	for i := range c.Nodes {
		n := &c.Nodes[i]
		name := rules.PoolOf(n.Labels)
		if pools[name] == nil {
			pools[name] = &pool{length: lengths.in(rules.In(name)), windowCloses: closingOf(rules.In(name).Gates.Calendar, c.Now)}
		}
		m := memberOf(n, pools[name])
		r.members[n.Name], summaries[i] = m, m.Summary
	}
	r.rules = inNumbers(rules, r.lock, summaries)
	r.lineUp(summaries)
	for i := range c.Nodes {
		r.resume(&c.Nodes[i])
	}
	r.alignTurns()
	r.freezeLock()
	r.noteBystanders(c.Nodes)
	return r
}

// memberOf puts a node back into the queue if it stands aside only until a known time.
func memberOf(n *Node, in *pool) *member {
	m := &member{Summary: n.Summary, pool: in, holdFor: n.HoldFor, staysCordoned: n.Cordoned}
	switch n.Blocked.Gate {
	case turn.GateBackoff:
		m.Aside, m.Blocked, m.notBefore = false, turn.Block{}, n.Record.Queue.HoldUntil
	case turn.GateWindow:
		m.Aside, m.Blocked = false, turn.Block{}
	}
	if n.Record.Unschedulable != nil {
		m.staysCordoned = *n.Record.Unschedulable
	}
	if n.Health.Booted.After(in.latest.Health.Booted) {
		in.latest = n.Summary
	}
	return m
}

func (r *run) lineUp(nodes []node.Summary) {
	position := 0
	for n := range rota.Queue(r.lock, nodes, r.rules) {
		// Nobody knows how long `noderota drain` takes.
		if m := r.members[n.Name]; !n.RetirementQueued {
			position++
			m.position, m.line = position, r.lineFor(n, m.pool)
			m.line.waiting = append(m.line.waiting, m)
		}
	}
}

func (r *run) lineFor(n node.Summary, in *pool) *line {
	k := kind{crowd{in, n.Urgent, n.Hold, n.SeeksCure()}, gate.DomainOf(n, r.rules), n.Ready, n.Cordoned, n.Blocked.Gate}
	if r.kinds[k] == nil {
		r.kinds[k] = &line{crowd: k.crowd}
		r.lines = append(r.lines, r.kinds[k])
	}
	return r.kinds[k]
}

// resume carries on a turn that has begun, unless it has failed.
func (r *run) resume(n *Node) {
	m := r.members[n.Name]
	slot, holds := r.lock.Holder(n.Name)
	hasFailed := r.lock.HasFailed(n.Summary, r.now) || (n.Health.Fault != "" && !n.SeeksCure())
	if !r.lock.IsOut(n.Summary) || hasFailed || n.Unlocked || n.Retiring || (holds && slot.UID != n.UID) {
		return
	}
	r.lock.Release(n.Name)
	phase, spent := n.Phase, max(0, r.now.Sub(n.Record.Since))
	switch phase {
	case turn.Idle:
		return
	case turn.Waiting:
		phase, spent = turn.Cordoning, 0
	}
	if !holds {
		slot = slotOf(m, n.Record.Since)
	}
	m.slot, m.startAt, m.recheckAt = slot, slot.Since, r.now
	// Should its turn be rolled back, it waits like any other.
	waiting := n.Summary
	waiting.Ready, waiting.Cordoned, waiting.Blocked = true, m.staysCordoned, turn.Block{}
	if m.line = r.lineFor(waiting, m.pool); phase == turn.RollingBack {
		m.notBefore = n.Record.Queue.HoldUntil
		m.requeue()
		return
	}
	m.enter(phase, spent, r.now)
	r.out = append(r.out, m)
}

// alignTurns has the turns of a wide roll that end at nearly the same time end together, which spares it most steps.
func (r *run) alignTurns() {
	for _, m := range r.out {
		if _, whole := m.pool.length.left(turn.Cordoning, 0); len(r.out) > grain && !m.endAt.IsZero() {
			m.endAt = r.now.Add(m.endAt.Sub(r.now).Round(whole / grain))
		}
	}
}

// freezeLock keeps time from wearing on the lock: nobody renews it in a forecast.
func (r *run) freezeLock() {
	r.lock.Head = lock.Head{Blocked: r.lock.Head.Blocked}
	for _, h := range r.lock.Clone().Holders {
		if m := r.members[h.Node]; m == nil || m.UID != h.UID {
			r.lock.Release(h.Node)
			continue
		}
		h.Failure, h.TTL, h.Deadline = h.Trouble(r.now), 0, time.Time{}
		r.lock.Put(h)
	}
}

// noteBystanders finds the nodes without a turn in sight that matter to others. One due node keeps its pool's roll going.
func (r *run) noteBystanders(nodes []Node) {
	due := map[*pool]bool{}
	for i := range nodes {
		m := r.members[nodes[i].Name]
		keepsRolling := m.line == nil && !due[m.pool] && gate.Case{Lock: r.lock}.IsDue(m.Summary)
		switch isOut := m.slot.Node != ""; {
		case keepsRolling, !isOut && standsOut(m.Summary, r.lock):
			r.notable, due[m.pool] = append(r.notable, m), due[m.pool] || keepsRolling
		case !isOut && !m.Leaving && (r.spare == nil || m.line == nil || (r.spare.line != nil && m.position > r.spare.position)):
			r.spare = m
		}
		if m.line == nil && r.lock.Owns(m.Summary) && !m.Unlocked && (m.Phase != turn.Idle || m.Retiring) {
			r.result.Untimed[m.Name] = cmp.Or(nodes[i].Record.Blocked, turn.Block{Gate: turn.GateQueue, Reason: "it is not in the queue for a reboot"})
		}
	}
}
