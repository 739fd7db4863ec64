package fleet

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/internal/cli/config"
)

// referee sees every change of every Node, in order, and checks the promises from outside.
type referee struct {
	fleet    *Fleet
	settings config.Agent

	mu      sync.Mutex
	nodes   map[string]*watched
	history []*corev1.Node
	mostOut int
}

type watched struct {
	node *corev1.Node
	// others is the Node as it would look had no agent touched it.
	others look
	// asked is the reboot that the host took and that the Node does not show yet.
	asked *ask
	// rebooted says that the present turn had its reboot.
	rebooted bool
}

type ask struct {
	node    *corev1.Node
	reboots int
}

func startReferee(f *Fleet, settings config.Agent) (*referee, error) {
	r := &referee{fleet: f, settings: settings, nodes: map[string]*watched{}}
	source := cache.NewListWatchFromClient(f.lab.Client.CoreV1().RESTClient(), "nodes", "", fields.Everything())
	f.running.Go(func() { cache.NewReflector(source, &corev1.Node{}, r, 0).RunWithContext(f.ctx) })
	return r, r.catchUp()
}

// catchUp waits until the referee has seen every change so far.
func (r *referee) catchUp() error {
	var nodes *corev1.NodeList
	return lab.Until(r.fleet.ctx, func(ctx context.Context) error {
		if nodes == nil {
			list, err := r.fleet.lab.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
			if err != nil {
				return err
			}
			nodes = list
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, node := range nodes.Items {
			if w := r.nodes[node.Name]; w == nil || version(w.node) < version(&node) {
				return fmt.Errorf("the referee has not seen the last change of %s", node.Name)
			}
		}
		return nil
	})
}

func version(node *corev1.Node) uint64 {
	number, _ := strconv.ParseUint(node.ResourceVersion, 10, 64)
	return number
}

func (r *referee) Add(object any) error { return r.Update(object) }

func (r *referee) Update(object any) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.see(object.(*corev1.Node))
	r.judgeCount()
	return nil
}

func (r *referee) Delete(object any) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.nodes, object.(*corev1.Node).Name)
	return nil
}

// Replace takes a listing, as after a restart of the API server. It shows one moment, so it is counted as a whole.
func (r *referee) Replace(objects []any, _ string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	listed := map[string]*watched{}
	for _, object := range objects {
		node := object.(*corev1.Node)
		r.see(node)
		listed[node.Name] = r.nodes[node.Name]
	}
	r.nodes = listed
	r.judgeCount()
	return nil
}

func (r *referee) Resync() error { return nil }

func (r *referee) see(node *corev1.Node) {
	r.history = append(r.history, node)
	w := r.nodes[node.Name]
	if w == nil {
		r.nodes[node.Name] = &watched{node: node, others: lookOf(node)}
		return
	}
	old, now := w.node, lookOf(node)
	w.node = node
	r.noteBoot(w)
	if agentsPart(old) == agentsPart(node) {
		for _, key := range lookOf(old).differences(now) {
			w.others.take(key, now)
		}
	} else {
		r.judgeReturn(w, old)
	}
}

// noteBoot answers the ask once the host has booted and the Node is Ready with that boot.
func (r *referee) noteBoot(w *watched) {
	if w.asked == nil || version(w.node) <= version(w.asked.node) {
		return
	}
	machine := r.fleet.lab.Node(w.node.Name)
	reported := w.node.Status.NodeInfo.BootID != w.asked.node.Status.NodeInfo.BootID ||
		machine.Machine().KeepsBootID && !slices.Equal(w.node.Status.Conditions, w.asked.node.Status.Conditions)
	if machine.Reboots() > w.asked.reboots && reported && lab.IsNodeReady(w.node) {
		w.asked, w.rebooted = nil, true
	}
}

// judgeCount checks promise 3.
func (r *referee) judgeCount() {
	var out []string
	failed := 0
	for name, w := range r.nodes {
		turn, now := TurnOf(w.node), lookOf(w.node)
		ourCordon := now[cordonKey] != w.others[cordonKey] && w.node.Spec.Unschedulable && !now.isKeptCordoned()
		awaited := w.asked != nil && version(w.node) >= version(w.asked.node)
		if !turn.Unlocked && (turn.IsOut() || ourCordon || awaited) {
			out = append(out, name)
			// A node that is down cannot write that it has failed.
			if turn.Phase == "failed" || awaited {
				failed++
			}
		}
	}
	r.mostOut = max(r.mostOut, len(out))
	if len(out)-min(failed, r.settings.MaxFailedNodes) > r.settings.Concurrency {
		slices.Sort(out)
		r.fleet.fault(fmt.Sprintf("promise 3: %v are out at once, at --concurrency=%d", out, r.settings.Concurrency))
	}
}

// judgeReturn checks promises 5 and 2 when an agent gives its node back.
func (r *referee) judgeReturn(w *watched, old *corev1.Node) {
	before, turn := TurnOf(old), TurnOf(w.node)
	ended := before.IsOut() && !turn.IsOut()
	if (ended || old.Spec.Unschedulable && !w.node.Spec.Unschedulable) && w.asked != nil && version(w.node) > version(w.asked.node) {
		if w.asked = nil; !before.Unlocked {
			r.fleet.fault(fmt.Sprintf("promise 5: %s was given back before it was Ready on a new boot", old.Name))
		}
	}
	if !ended && turn.Phase != "idle" {
		return
	}
	now := lookOf(w.node)
	for _, key := range w.others.differences(now) {
		switch {
		case r.mayLast(key, w, now):
			w.others.take(key, now)
		case turn.Phase == "idle" || !r.isWaitingMark(key):
			r.fleet.fault(fmt.Sprintf("promise 2: after its turn %s has %s %s, not %s", old.Name, key, now.show(key), w.others.show(key)))
		}
	}
	w.rebooted = false
}

// mayLast tells whether a turn is meant to leave this key changed.
func (r *referee) mayLast(key string, w *watched, now look) bool {
	marks := r.settings.Marks
	switch key {
	case cordonKey:
		return now.isKeptCordoned() && w.node.Spec.Unschedulable
	case "annotation noderota.io/reboot-requested":
		return w.rebooted
	case "annotation weave.works/kured-most-recent-reboot-needed":
		return marks.AnnotateNodes
	}
	return w.rebooted && slices.ContainsFunc(slices.Concat(marks.PreRebootLabels, marks.PostRebootLabels), func(l config.Label) bool {
		return key == "label "+l.Key
	})
}

func (r *referee) isWaitingMark(key string) bool {
	return key == "annotation "+turnAnnotation || key == "annotation weave.works/kured-reboot-in-progress" ||
		key == "taint "+r.settings.Marks.PreferNoScheduleTaint+":PreferNoSchedule"
}

// History returns every version of every Node since the fleet's start, in order.
func (f *Fleet) History() ([]*corev1.Node, error) {
	err := f.referee.catchUp()
	f.referee.mu.Lock()
	defer f.referee.mu.Unlock()
	return slices.Clone(f.referee.history), err
}

// MostOut is the greatest number of nodes that were out at one time.
func (f *Fleet) MostOut() int {
	f.referee.mu.Lock()
	defer f.referee.mu.Unlock()
	return f.referee.mostOut
}

// InheritTurn tells the referee that kured left a node in mid-turn: the cordon is ours to lift, and the reboot is done.
func (f *Fleet) InheritTurn(node string) {
	f.referee.mu.Lock()
	defer f.referee.mu.Unlock()
	w := f.referee.nodes[node]
	w.rebooted = true
	delete(w.others, cordonKey)
}
