// Package reboot asks for reboots, takes the requests back, and follows them.
package reboot

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/noderota/noderota/internal/cli/status"
	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/support/phrase"
	"github.com/noderota/noderota/internal/turn"
)

// Outcome is what became of one node's request.
type Outcome string

// The outcomes of Request, Cancel and Await.
const (
	Requested    Outcome = "requested"
	Skipped      Outcome = "skipped"
	Cancelled    Outcome = "cancelled"
	NotRequested Outcome = "not-requested"
	Rebooted     Outcome = "rebooted"
	Failed       Outcome = "failed"
)

// Reboots is the result of `noderota reboot`.
type Reboots struct {
	Nodes []Reboot `json:"nodes"`
}

// Reboot is one node's part of it.
type Reboot struct {
	Node    string  `json:"node"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail,omitempty"`
	// bootID is the Node's when the request was made.
	bootID string
}

// parallelWrites keeps a selector of thousands quick, within the client's rate limit.
const parallelWrites = 8

// Request asks for one reboot of each node. A request that still stands is not doubled.
// A node that takes no turns is skipped, or if it was named, refused before anything is written:
// its request would lie in wait and reboot it by surprise.
func Request(ctx context.Context, client lease.Client, choice status.Choice) (Reboots, error) {
	nodes := client.API.CoreV1().Nodes()
	targets, err := fetch(ctx, nodes, choice)
	if err != nil {
		return Reboots{}, err
	}
	for _, target := range targets {
		if target.Barred != "" && choice.Selector == nil {
			return Reboots{}, fmt.Errorf("%s takes no turn: %s", target.Name, target.Barred)
		}
	}
	request := status.RequestBy(kube.Who(ctx, client.API), client.Clock.Now())
	return editEach(ctx, nodes, targets, func(n *corev1.Node) (Outcome, string) {
		switch s := status.See(n); {
		case s.Barred != "":
			return Skipped, s.Barred
		case s.Requested:
			return Requested, "an earlier request still stands"
		default:
			metav1.SetMetaDataAnnotation(&n.ObjectMeta, node.RequestAnnotation, request)
			return Requested, ""
		}
	}), nil
}

// Cancel takes the requests back. A turn that only the request called for then rolls back.
func Cancel(ctx context.Context, client lease.Client, choice status.Choice) (Reboots, error) {
	nodes := client.API.CoreV1().Nodes()
	targets, err := fetch(ctx, nodes, choice)
	if err != nil {
		return Reboots{}, err
	}
	return editEach(ctx, nodes, targets, func(n *corev1.Node) (Outcome, string) {
		s := status.See(n)
		delete(n.Annotations, node.RequestAnnotation)
		switch {
		case !s.Requested && s.Phase == turn.Waiting:
			return NotRequested, "its sentinel asks for the reboot; the label " + node.ExcludeLabel + " holds it back"
		case !s.Requested:
			return NotRequested, ""
		case s.Record.MayGoDown():
			return Failed, "too late: the host has been asked to reboot"
		default:
			return Cancelled, ""
		}
	}), nil
}

func editEach(ctx context.Context, nodes corev1client.NodeInterface, targets []status.Sighting, edit func(*corev1.Node) (Outcome, string)) Reboots {
	results := make([]Reboot, len(targets))
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	for i, target := range targets {
		group.Go(func() error {
			result := &results[i]
			result.Node = target.Name
			err := node.Update(ctx, nodes, target.Name, func(n *corev1.Node) error {
				result.bootID = n.Status.NodeInfo.BootID
				result.Outcome, result.Detail = edit(n)
				return nil
			})
			if err != nil {
				result.Outcome, result.Detail = Failed, kube.Cause(err)
			}
			return nil
		})
	}
	_ = group.Wait()
	return Reboots{results}
}

// With names the nodes that had this outcome.
func (r Reboots) With(outcome Outcome) (names []string) {
	for _, n := range r.Nodes {
		if n.Outcome == outcome {
			names = append(names, n.Node)
		}
	}
	return names
}

// Err names the nodes that failed, if any did.
func (r Reboots) Err() error {
	var failures []string
	for _, n := range r.Nodes {
		if n.Outcome == Failed {
			failures = append(failures, n.Node+" ("+n.Detail+")")
		}
	}
	if len(failures) == 0 {
		return nil
	}
	return fmt.Errorf("failed for %s", phrase.List(failures))
}

// Lines is the result for people.
func (r Reboots) Lines() (lines []string) {
	for _, n := range r.Nodes {
		line := n.Node + ": " + string(n.Outcome)
		if n.Detail != "" {
			line += ": " + n.Detail
		}
		lines = append(lines, line)
	}
	return lines
}

// fetch reads the chosen nodes. It fails if a name is unknown or the selector matches nothing.
func fetch(ctx context.Context, nodes corev1client.NodeInterface, choice status.Choice) ([]status.Sighting, error) {
	if choice.Selector != nil {
		found, err := kube.List(ctx, nodes, kube.Filter{Labels: choice.Selector.String()}, status.See)
		if err == nil && len(found) == 0 {
			err = fmt.Errorf("--selector: no node matches %s", choice.Selector)
		}
		return found, err
	}
	var found []status.Sighting
	for _, name := range choice.Names {
		n, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		found = append(found, status.See(n))
	}
	return found, nil
}
