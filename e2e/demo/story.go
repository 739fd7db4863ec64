package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/e2e/lab/fleet"
	"github.com/noderota/noderota/e2e/poll"
	"github.com/noderota/noderota/e2e/referee"
	"github.com/noderota/noderota/internal/cli/progress"
	"github.com/noderota/noderota/internal/cli/status"
	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/cluster/lease"
)

const (
	nodeCount           = 5
	webPods, webAtLeast = 5, 4
	dnsPods             = 2
	// The first node to go has the only ready dns pod, while that of the second fails its probe.
	firstNode, sickNode, cordonedNode = "node-1", "node-2", "node-4"
	guard                             = "--quorum=deployment/default/dns"
	// readingTime is how long the wait for quorum stays on the screen.
	readingTime = 4 * time.Second
)

type demo struct {
	*lab.Lab
	fleet    *fleet.Fleet
	view     *progress.View
	web, dns *lab.ReadyCount
}

func run(ctx context.Context, out io.Writer) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	d := demo{view: progress.New(out, os.Environ())}
	d.view.Note("Starting etcd, the API server, the controllers and the scheduler on loopback. Kubelets and hosts are simulated.")
	if d.Lab, err = lab.Start(ctx, lab.Options{Progress: out}); err != nil {
		return err
	}
	defer d.Close()
	if err := d.furnish(ctx); err != nil {
		return err
	}
	if d.fleet, err = fleet.Start(ctx, d.Lab, fleet.Options{Args: []string{guard}}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.fleet.Close()) }()
	before, err := d.nodes(ctx)
	if err != nil {
		return err
	}
	if err := d.startAgents(ctx, before); err != nil {
		return err
	}
	d.view.Note(fmt.Sprintf("There are %d nodes, and an admin has cordoned %s. web has %d pods and a PodDisruptionBudget (PDB) that keeps %d.", nodeCount, cordonedNode, webPods, webAtLeast))
	d.view.Note(fmt.Sprintf("The agents run with %s. dns has %d pods, and the one on %s fails its probe.", guard, dnsPods, sickNode))
	d.view.Note("To look around meanwhile: export KUBECONFIG=" + d.Kubeconfig)
	d.view.Note("")
	start := time.Now()
	if err := d.whileShowingStatus(ctx, d.roll); err != nil {
		return err
	}
	return d.summarize(ctx, out, before, time.Since(start))
}

func (d *demo) furnish(ctx context.Context) (err error) {
	d.Steer(func(pod *corev1.Pod) bool { return pod.Namespace == metav1.NamespaceDefault }, lab.Behaviour{StartTime: time.Second, StopTime: 1500 * time.Millisecond})
	for i := range nodeCount {
		node, err := d.AddNode(ctx, lab.NodeObject(fmt.Sprintf("node-%d", i+1)))
		if err != nil {
			return err
		}
		node.Tune(func(m *lab.Machine) { m.BootTime, m.Linger = 2*time.Second, 700*time.Millisecond })
		if node.Name == sickNode {
			if err := d.placeDNS(ctx); err != nil {
				return err
			}
		}
	}
	if err := d.Create(ctx, lab.Deployment("web", webPods), lab.PDB("web", webAtLeast)); err != nil {
		return err
	}
	if d.web, err = d.CountReady(ctx, "web", webPods); err != nil {
		return err
	}
	return d.Cordon(ctx, cordonedNode, true)
}

// placeDNS runs while there are only two nodes, so that each gets one pod.
func (d *demo) placeDNS(ctx context.Context) (err error) {
	d.SteerImage("dns:1", lab.Behaviour{Fault: lab.ProbeFails}, sickNode)
	if err := d.Create(ctx, lab.OnePerNode("dns", dnsPods)); err != nil {
		return err
	}
	d.dns, err = d.CountReady(ctx, "dns", 1)
	return err
}

func (d *demo) lock() lease.Client {
	return lease.Client{API: d.Client, Where: lease.Location{Namespace: metav1.NamespaceSystem, Name: "noderota"}, Clock: clock.RealClock{}}
}

func (d *demo) startAgents(ctx context.Context, nodes []*corev1.Node) error {
	for _, node := range nodes {
		if _, err := d.fleet.Add(ctx, node.Name); err != nil {
			return err
		}
	}
	return poll.Until(ctx, func(ctx context.Context) error {
		held, err := d.lock().Fetch(ctx)
		if _, published, _ := lease.PolicyOf(held); !published {
			return errors.Join(err, errors.New("the agents have not made their lock"))
		}
		return nil
	})
}

func (d *demo) whileShowingStatus(ctx context.Context, work func(context.Context) error) error {
	watching, stop := context.WithCancel(ctx)
	shown := make(chan error, 1)
	go func() { shown <- status.Watch(watching, d.lock(), d.view, status.Choice{}) }()
	err := work(ctx)
	stop()
	err = errors.Join(err, <-shown)
	d.view.Keep()
	return err
}

func (d *demo) roll(ctx context.Context) error {
	d.view.Note("> An update on " + firstNode + " asks for a reboot.")
	d.fleet.Agent(firstNode).SetDue(true)
	err := d.awaitNodes(ctx, firstNode+" waits for quorum", func(nodes []*corev1.Node) bool { return referee.TurnOf(nodes[0]).Blocked.Gate == "quorum" })
	if err != nil {
		return err
	}
	d.view.Note("> " + firstNode + " has the only ready dns pod, so it waits.")
	if err := poll.Sleep(ctx, readingTime); err != nil {
		return err
	}
	d.view.Note("> The dns pod on " + sickNode + " recovers.")
	d.SteerImage("dns:1", lab.Behaviour{StartTime: time.Second, StopTime: time.Second})
	err = d.awaitNodes(ctx, firstNode+" has its turn", func(nodes []*corev1.Node) bool { return referee.TurnOf(nodes[0]).Phase != "waiting" })
	if err != nil {
		return err
	}
	d.view.Note("> The update reaches the other nodes.")
	for _, agent := range d.fleet.Agents()[1:] {
		agent.SetDue(true)
	}
	err = d.awaitNodes(ctx, "every node has had its turn", func(nodes []*corev1.Node) bool {
		return !slices.ContainsFunc(nodes, func(n *corev1.Node) bool { return d.Node(n.Name).Reboots() == 0 || referee.TurnOf(n).Phase != "idle" })
	})
	// The view needs a moment to show the end.
	return errors.Join(err, poll.Sleep(ctx, 500*time.Millisecond))
}

func (d *demo) nodes(ctx context.Context) ([]*corev1.Node, error) {
	return kube.List(ctx, d.Client.CoreV1().Nodes(), kube.Filter{}, kube.Whole[*corev1.Node])
}

func (d *demo) awaitNodes(ctx context.Context, what string, holds func([]*corev1.Node) bool) error {
	return poll.Until(ctx, func(ctx context.Context) error {
		nodes, err := d.nodes(ctx)
		if err == nil && !holds(nodes) {
			return errors.New("waiting until " + what)
		}
		return err
	})
}
