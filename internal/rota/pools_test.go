package rota

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/noderota/noderota/internal/cli/config"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/rota/policy"
	"github.com/noderota/noderota/internal/turn"
)

// roll drives the lock as the agents of eight due nodes would, at a concurrency of 6 and with a soak of an hour.
type roll struct {
	t *testing.T
	Facts
}

func newRoll(t *testing.T) *roll {
	r := &roll{t, Facts{Now: noon, Policy: policy.Policy{Concurrency: 6}}}
	r.Policy.CanarySoak, r.Nodes = time.Hour, waiting("a", "b", "c", "d", "e", "f", "g", "h")
	return r
}

func (r *roll) reboot(i int, kernel string) {
	n := &r.Nodes[i]
	Occupy(&r.Lock, lock.Holder{Node: n.Name, UID: n.UID, Kind: lock.Reboot, Since: r.Now}, *n, r.Nodes, r.Policy, r.Now)
	r.Now = r.Now.Add(time.Minute)
	n.Phase, n.Health.Booted, n.System.Kernel = turn.Idle, r.Now, kernel
	Release(&r.Lock, *n, r.Policy, r.Now)
}

func (r *roll) soak(i int, length time.Duration) {
	r.Self, r.Now = r.Nodes[i], r.Now.Add(length)
	if step, needed := tendOwnSoak(r.Facts); needed {
		r.Lock = step.Lock
	}
}

// expect takes 0 for a pool that waits for its canary.
func (r *roll) expect(when string, limit int) {
	r.t.Helper()
	pool := Pools(r.Lock, r.Nodes, r.Policy, gate.OnlyNodes{Listed: r.Nodes}, r.Now)[0]
	got := pool.Limits.Roll
	if pool.Block.Gate == turn.GateCanary {
		got = 0
	}
	if got != limit {
		r.t.Errorf("%s: %d may be out, want %d; %+v", when, got, limit, r.Lock.Rolls)
	}
}

func TestARollWidensByDoublingAfterItsCanary(t *testing.T) {
	r := newRoll(t)
	r.expect("at the start", 1)
	r.reboot(0, "new")
	r.soak(0, 59*time.Minute)
	r.expect("during the soak", 0)
	r.soak(0, time.Minute)
	r.expect("after the soak", 2)
	r.reboot(1, "new")
	r.expect("after a good turn", 4)
	r.reboot(2, "new")
	r.expect("at the concurrency", 6)
	r.reboot(3, "newer")
	r.expect("after another kernel", 0)
	r.soak(3, time.Hour)
	r.expect("after its soak", 2)
}

func TestASoakStartsOverWhenTheCanaryIsOutOfService(t *testing.T) {
	for name, set := range map[string]func(*node.Summary, bool){
		"cordoned": func(n *node.Summary, on bool) { n.Cordoned = on },
		"NotReady": func(n *node.Summary, on bool) { n.Ready = !on },
	} {
		r := newRoll(t)
		r.reboot(0, "new")
		set(&r.Nodes[0], true)
		r.soak(0, 2*time.Hour)
		set(&r.Nodes[0], false)
		r.soak(0, time.Minute)
		r.soak(0, 59*time.Minute)
		r.expect("59 minutes after it was "+name, 0)
		r.soak(0, time.Minute)
		r.expect("an hour after it was "+name, 2)
	}
}

func TestTheNextRollHasACanaryOfItsOwn(t *testing.T) {
	r := newRoll(t)
	r.Nodes = r.Nodes[:2]
	r.reboot(0, "new")
	r.soak(0, time.Hour)
	r.reboot(1, "new")
	r.Now = r.Now.Add(24 * time.Hour)
	for i := range r.Nodes {
		r.Nodes[i].Phase, r.Nodes[i].QueuedSince, r.Nodes[i].DueSince = turn.Waiting, r.Now, r.Now
	}
	r.expect("a day later", 1)
	r.reboot(0, "new")
	r.expect("with the same kernel", 0)
}

func TestAHeadThatItsPoolStopsHandsOverToAnotherPool(t *testing.T) {
	for name, c := range map[string]struct {
		other *gate.Verdict
		want  Action
	}{
		"it first checks the other pool's gates": {nil, CheckOther},
		"and hands over if they are open":        {&gate.Verdict{}, HandOver},
		"but not if they stop that pool too":     {stopped(turn.GateQuorum, gate.Everyone), Wait},
	} {
		f := asB()
		f.Nodes = waiting("a:db", "b:db", "c:web")
		f.Policy.Fleet = &policy.Fleet{Pools: []policy.Pool{
			{Name: "db", Selector: labels.Set{"zone": "db"}.AsSelector(), Rules: f.Policy}, {Name: policy.DefaultPool, Rules: f.Policy},
		}}
		f.Self, f.Policy, f.Gates = f.Nodes[1], f.Policy.In("db"), stopped(turn.GateAlerts, gate.Everyone)
		f.Lock = lock.State{Policy: "rules", Head: lock.Head{Node: "b", Since: noon, Renewed: noon}}
		if c.other != nil {
			f.Checked = []Checked{{f.Nodes[2], *c.other}}
		}
		step := Next(f)
		if step.Action != MarkPools || step.Lock.Reported("db").Gate != turn.GateAlerts {
			t.Fatalf("%s: the closed gate was not reported: %+v", name, step)
		}
		f.Lock = step.Lock
		if step = Next(f); step.Action != c.want || (c.want != Wait && step.Other.Name+step.Lock.Head.Node != "c") {
			t.Errorf("%s: got %+v, want %q", name, step, c.want)
		}
	}
}

func TestNodesThatHaveYetToNoticeTheirOpenWindowContend(t *testing.T) {
	agent, err := config.ParseAgent([]string{"--node-id=a", "--window=12:00-14:00"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	nodes := waiting("a", "b")
	nodes[0].Aside, nodes[0].Blocked.Gate = true, turn.GateWindow
	nodes[1].Aside, nodes[1].Blocked.Gate = true, turn.GateBlockingPod
	for since, want := range map[time.Duration]bool{-time.Second: false, 0: true, longestWake - time.Second: true, longestWake + time.Second: false} {
		if got := Awake(nodes, agent.Policy, noon.Add(since)); got[0].Contends() != want || got[1].Contends() {
			t.Errorf("%s after the opening: %+v", since, got)
		}
	}
}

func TestAHeldNodeKeepsTheDeadlineThatTheHeadGaveIt(t *testing.T) {
	held := lock.Holder{Node: "a", Hold: true, Held: true, Deadline: noon.Add(time.Hour)}
	if got := SlotFor(&corev1.Node{}, turn.Record{Phase: turn.Held, Hold: &turn.Hold{}}, held, noon, time.Minute); !got.Deadline.Equal(held.Deadline) {
		t.Errorf("its own agent writes the deadline %s", got.Deadline)
	}
}
