package cluster

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// Roll is a set of nodes that have been made due.
type Roll struct {
	cluster *Cluster
	nodes   []string
	boots   map[string]int
	changes watch.Interface
	mostOut chan int
}

// StartRoll creates the sentinel on these nodes, or on all.
func (c *Cluster) StartRoll(t testing.TB, nodes ...string) *Roll {
	t.Helper()
	if len(nodes) == 0 {
		nodes = c.Nodes
	}
	// With no version, the watch fails when the API server's cache cannot show that it is up to date.
	changes, err := c.Client.CoreV1().Nodes().Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	must(t, err)
	roll := &Roll{cluster: c, nodes: nodes, boots: map[string]int{}, changes: changes, mostOut: make(chan int, 1)}
	go func() { roll.mostOut <- countMostOut(changes) }()
	for _, node := range nodes {
		roll.boots[node] = c.Boots(t, node)
		c.OnNode(t, node, "touch", Sentinel)
	}
	return roll
}

// Reboots counts a node's reboots since the roll began.
func (r *Roll) Reboots(t testing.TB, node string) int {
	t.Helper()
	return r.cluster.Boots(t, node) - r.boots[node]
}

// Wait returns once every node has rebooted, exactly once, and has ended its turn.
// The result is the most nodes that were in a turn at one time.
func (r *Roll) Wait(t testing.TB) (mostOut int) {
	t.Helper()
	// Each wait is for one more node, so that the limit is one of a turn and not of the roll.
	for count := range len(r.nodes) {
		Eventually(t, fmt.Sprintf("turn %d of %d", count+1, len(r.nodes)), func() error {
			var open []string
			for _, name := range r.nodes {
				if r.Reboots(t, name) == 0 || isOut(r.cluster.Node(t, name)) {
					open = append(open, name)
				}
			}
			if len(r.nodes)-len(open) <= count {
				return fmt.Errorf("not through yet: %v", open)
			}
			return nil
		})
	}
	r.changes.Stop()
	for _, node := range r.nodes {
		if count := r.Reboots(t, node); count != 1 {
			t.Errorf("%s rebooted %d times", node, count)
		}
	}
	return <-r.mostOut
}

func isOut(node *corev1.Node) bool {
	return node.Labels["noderota.io/phase"] != ""
}

func countMostOut(changes watch.Interface) int {
	most, out := 0, map[string]bool{}
	for change := range changes.ResultChan() {
		if node, ok := change.Object.(*corev1.Node); ok {
			delete(out, node.Name)
			if isOut(node) {
				out[node.Name] = true
			}
			most = max(most, len(out))
		}
	}
	return most
}
