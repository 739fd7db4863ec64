//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/e2e/lab/sandbox"
	"github.com/noderota/noderota/e2e/poll"
	"github.com/noderota/noderota/e2e/referee"
	"github.com/noderota/noderota/internal/cluster/kube"
)

const (
	bootTime = time.Second
	// patience starts anew with each reboot, because the peer sleeps up to 90 s after each.
	patience = 5 * time.Minute
)

// site is a lab in which agents are processes, each on a host of its own.
type site struct {
	*lab.Lab
	contender   contender
	command     []string
	credentials credentials
	bootTime    time.Duration
	hosts       []*sandbox.Host
}

// atSite runs work in a new lab.
func atSite(ctx context.Context, c contender, options lab.Options, work func(context.Context, *site) error) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &site{contender: c, bootTime: bootTime}
	options.Progress = os.Stderr
	if s.Lab, err = lab.Start(ctx, options); err != nil {
		return err
	}
	defer s.Close()
	// kured keeps its lock on this DaemonSet, and both programs honour a manual lock there.
	kured := lab.DaemonSet("kured")
	kured.Namespace, kured.Spec.Template.Spec.NodeSelector = metav1.NamespaceSystem, map[string]string{"runs": "nowhere"}
	if err := s.Create(ctx, kured); err != nil {
		return err
	}
	if s.command, s.credentials, err = c.install(ctx, s.Lab); err != nil {
		return err
	}
	err = work(ctx, s)
	for _, host := range s.hosts {
		err = errors.Join(err, host.Close())
	}
	return err
}

func nodeName(i int) string { return fmt.Sprintf("node-%04d", i) }

func (s *site) addNode(ctx context.Context, object *corev1.Node) (*lab.Node, error) {
	node, err := s.AddNode(ctx, object)
	if err == nil {
		node.Tune(func(m *lab.Machine) { m.BootTime, m.NoticeTime, m.Linger = s.bootTime, time.Minute, 0 })
	}
	return node, err
}

// addHosts adds nodes with agents, and waits until those are idle.
func (s *site) addHosts(ctx context.Context, count int) error {
	for range count {
		node, err := s.addNode(ctx, lab.NodeObject(nodeName(len(s.hosts))))
		if err != nil {
			return err
		}
		if err := s.addHost(ctx, node); err != nil {
			return err
		}
	}
	return s.awaitIdle(ctx)
}

func (s *site) addHost(ctx context.Context, node *lab.Node) error {
	config, err := s.credentials(ctx, node.Name)
	if err != nil {
		return err
	}
	host, err := sandbox.Start(sandbox.Options{Node: node, Credentials: config, Command: s.command})
	if err == nil {
		s.hosts = append(s.hosts, host)
	}
	return err
}

func (s *site) awaitIdle(ctx context.Context) error {
	for _, host := range s.hosts {
		err := host.Until(ctx, func(context.Context) error { return unless(s.contender.isIdle(host), "the agent is still starting") })
		if err != nil {
			return err
		}
	}
	return awaitQuiet(ctx, s.requests)
}

func (s *site) makeAllDue() error { return makeDue(s.hosts) }

func makeDue(hosts []*sandbox.Host) (err error) {
	for _, host := range hosts {
		err = errors.Join(err, host.MakeDue())
	}
	return err
}

// setManualLock holds all turns back, or lets them begin.
func (s *site) setManualLock(ctx context.Context, held bool) error {
	value := "null"
	if held {
		value = `"{\"nodeID\":\"manual\"}"`
	}
	patch := `{"metadata":{"annotations":{"weave.works/kured-node-lock":` + value + `}}}`
	_, err := s.Client.AppsV1().DaemonSets(metav1.NamespaceSystem).Patch(ctx, "kured", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}

func (s *site) requests() (requests []lab.Request) {
	for _, host := range s.hosts {
		requests = append(requests, host.Link.Requests()...)
	}
	return requests
}

// asks returns the times of the reboot commands so far, in order.
func (s *site) asks() (asks []time.Time) {
	for _, host := range s.hosts {
		asks = append(asks, host.Asks()...)
	}
	slices.SortFunc(asks, time.Time.Compare)
	return asks
}

// awaitAsks returns the times of the first reboot commands.
func (s *site) awaitAsks(ctx context.Context, count int) (asks []time.Time, err error) {
	err = poll.Until(ctx, func(context.Context) error {
		asks = s.asks()
		return unless(len(asks) >= count, fmt.Sprintf("%d of %d nodes were rebooted", len(asks), count))
	})
	return asks, err
}

func (s *site) awaitReadyPods(ctx context.Context, count int) error {
	return poll.Until(ctx, func(ctx context.Context) error {
		pods, err := kube.List(ctx, s.Client.CoreV1().Pods(metav1.NamespaceDefault), kube.Filter{Labels: "!" + lab.UnsimulatedLabel}, lab.IsReady)
		return errors.Join(err, unless(len(pods) == count && !slices.Contains(pods, false), "pods are not ready"))
	})
}

// nodeClock tells when the Nodes came into a state, without the delay of polling.
type nodeClock struct {
	nodes   *kube.Mirror[*corev1.Node]
	changed kube.Signal
	asks    func() []time.Time
}

func (s *site) watchNodes(ctx context.Context) (nodeClock, error) {
	changed := kube.NewSignal()
	nodes := kube.Watch(ctx, s.Client.CoreV1().Nodes(), kube.Filter{}, kube.Whole[*corev1.Node], changed.Raise)
	_, err := nodes.Await(ctx)
	return nodeClock{nodes, changed, s.asks}, err
}

func (c nodeClock) when(ctx context.Context, what string, holds func([]*corev1.Node) bool) (time.Time, error) {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	for {
		if nodes, err := c.nodes.Items(); err == nil && holds(nodes) {
			return time.Now(), nil
		}
		select {
		case <-c.changed:
		case <-timer.C:
			asks := c.asks()
			if len(asks) == 0 || time.Since(asks[len(asks)-1]) >= patience {
				return time.Time{}, fmt.Errorf("waiting until %s: no reboot for %s, after %d reboots", what, patience, len(asks))
			}
			timer.Reset(patience - time.Since(asks[len(asks)-1]))
		case <-ctx.Done():
			return time.Time{}, fmt.Errorf("waiting until %s: %w", what, ctx.Err())
		}
	}
}

func isWaiting(node *corev1.Node) bool { return referee.TurnOf(node).Phase == "waiting" }

func anyCordoned(nodes []*corev1.Node) bool {
	return slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return node.Spec.Unschedulable })
}

func unless(holds bool, problem string) error {
	if holds {
		return nil
	}
	return errors.New(problem)
}
