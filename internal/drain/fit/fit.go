// Package fit foresees which pods the scheduler would find no node for. It does no I/O of its own.
//
// It knows requests, the pod count, taints, node affinity, volumes, host ports, required pod affinity and anti-affinity,
// and hard spread. It does not know preemption, nor the scheduler's scores.
package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/noderota/noderota/internal/state/workload"
)

// Source reads what is in the cluster. A Cluster asks it for no more than it needs, and for nothing twice.
type Source interface {
	// PodsOn gives those that count on a node. For no node, it gives those that wait for one.
	PodsOn(node string) ([]Pod, error)
	// PodsIn gives those of a namespace, or of all.
	PodsIn(namespace string) ([]Pod, error)
	// Reach says where a claim's volume can attach. It is nil for anywhere.
	Reach(namespace, claim string) (*corev1.NodeSelector, error)
}

// Node is a place for pods.
type Node struct {
	workload.Site
	Allocatable corev1.ResourceList
}

func (n *Node) has(label string) bool {
	_, has := n.Labels[label]
	return has
}

// lacks names the first resource of which the node has too little beside what the pods use.
func (n *Node) lacks(requests Amounts, pods []Pod) (lacking corev1.ResourceName) {
	for name, amount := range requests {
		total, limit := amount, n.Allocatable[name]
		for _, pod := range pods {
			total += pod.requests[name]
		}
		if amount > 0 && total > limit.MilliValue() && (lacking == "" || name < lacking) {
			lacking = name
		}
	}
	return lacking
}

// Problem is why no node takes a pod.
type Problem int

const (
	// Pinned pods would not fit even on empty nodes.
	Pinned Problem = iota + 1
	// Repelled pods are kept off by other pods, through affinity, spread or a host port.
	Repelled
	// Short pods find too little of a resource free.
	Short
)

// Misfit is a pod that no node takes.
type Misfit struct {
	Pod
	Problem Problem
	// Why completes a sentence that starts with the pod.
	Why string
	// HasSibling marks a Repelled pod whose controller has another on a node that is open.
	HasSibling bool
}

// Obstacle says why the pod could not run on the node even if that were empty, and how near it came. It is empty if it could.
func (p Pod) Obstacle(n *Node, volumes []*corev1.NodeSelector) (why string, closeness int) {
	outOfReach := func(required *corev1.NodeSelector) bool {
		matches, _ := nodeaffinity.NewLazyErrorNodeSelector(required).Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}})
		return !matches
	}
	if !p.placement.Selects(n.Site) {
		return "none has the labels that it selects", 1
	}
	if taint, repelled := p.placement.RepelledBy(n.Site); repelled {
		return "it does not tolerate the taint " + taint.ToString(), 2
	}
	if slices.ContainsFunc(volumes, outOfReach) {
		return "its volume cannot attach there", 3
	}
	if lacking := n.lacks(p.requests, nil); lacking != "" && !p.unknown {
		return "none is large enough for its request of " + string(lacking), 4
	}
	return "", 0
}

// Volumes says where the pod's volumes can attach.
func (p Pod) Volumes(source Source) (volumes []*corev1.NodeSelector, err error) {
	for _, claim := range p.Claims {
		required, err := source.Reach(p.Namespace, claim)
		if err != nil {
			return nil, err
		}
		if required != nil {
			volumes = append(volumes, required)
		}
	}
	return volumes, nil
}

// Cluster is all nodes at one moment. It is for one goroutine.
type Cluster struct {
	source Source
	nodes  []*Node
	byName map[string]*Node
	on, in map[string][]Pod
	// err is the first of the source. No answer counts after it.
	err error
}

// NewCluster takes the nodes in the order in which they are to be tried.
func NewCluster(nodes []*Node, source Source) *Cluster {
	c := &Cluster{source: source, nodes: nodes, byName: make(map[string]*Node, len(nodes)), on: map[string][]Pod{}, in: map[string][]Pod{}}
	for _, n := range nodes {
		c.byName[n.Name] = n
	}
	return c
}

func (c *Cluster) once(known map[string][]Pod, key string, read func(string) ([]Pod, error)) []Pod {
	if _, asked := known[key]; !asked && c.err == nil {
		pods, err := read(key)
		known[key], c.err = slices.DeleteFunc(slices.Clone(pods), func(pod Pod) bool { return pod.Leaving }), err
	}
	return known[key]
}

func (c *Cluster) podsOn(node string) []Pod      { return c.once(c.on, node, c.source.PodsOn) }
func (c *Cluster) podsIn(namespace string) []Pod { return c.once(c.in, namespace, c.source.PodsIn) }

// Moving gives the pods that need another node once these are drained. The empty name stands for the pods that have none.
func (c *Cluster) Moving(nodes ...string) (pods []Pod, _ error) {
	for _, name := range nodes {
		for _, pod := range c.podsOn(name) {
			if pod.Replaced {
				pods = append(pods, pod)
			}
		}
	}
	return pods, c.err
}

// Place tries to put the pods on the open nodes, once those that are ahead have taken their room.
// A pod whose place cannot be foreseen is no misfit, unless it is pinned.
func (c *Cluster) Place(ahead, pods []Pod, isOpen func(*Node) bool) ([]Misfit, error) {
	t := &trial{Cluster: c, isOpen: isOpen, moving: map[[2]string]bool{}, arrived: map[*Node][]Pod{}}
	for _, pod := range slices.Concat(ahead, pods) {
		t.moving[[2]string{pod.Namespace, pod.Name}] = true
	}
	t.placeAll(ahead)
	misfits := t.placeAll(pods)
	return misfits, c.err
}
