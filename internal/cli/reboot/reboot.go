// Package reboot asks for reboots, withdraws the requests, and follows them.
package reboot

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/internal/cli/status"
	"github.com/noderota/noderota/internal/cli/steer"
	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/support/phrase"
	"github.com/noderota/noderota/internal/turn"
)

// Outcome is what became of one node's request.
type Outcome string

// The outcomes. Only List leaves a node at Chosen. Unknown is for one that does not show what the Choice asks about.
const (
	Chosen       Outcome = "chosen"
	Unknown      Outcome = "unknown"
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
	// Kernel and Booted are set if they chose the node.
	Kernel string    `json:"kernel,omitempty"`
	Booted time.Time `json:"booted,omitzero"`
	// bootID is the Node's when the request was made.
	bootID string
}

// Request asks for one reboot of each node, with the reason and the urgency of wanted. A request that still stands is not doubled.
func Request(ctx context.Context, client lease.Client, choice Choice, wanted turn.Request) (Reboots, error) {
	targets, err := choice.forRequest(ctx, client)
	if err != nil {
		return Reboots{}, err
	}
	wanted.By, wanted.At = kube.Who(ctx, client.API), client.Clock.Now()
	return editEach(ctx, client, targets, func(n *corev1.Node) (Outcome, string) {
		s, request := status.See(n), wanted
		standing := turn.ParseRequest(n.Annotations[node.RequestAnnotation])
		isNews := (wanted.Urgent && !standing.Urgent) || (wanted.Reason != "" && wanted.Reason != standing.Reason)
		switch {
		case s.Barred != "":
			return Skipped, s.Barred
		// A reboot answers the value that it recorded, so a changed one would cost a second reboot.
		case s.Requested && (!isNews || s.Record.MayGoDown()):
			return Requested, "an earlier request still stands"
		case s.Requested:
			request.Urgent = wanted.Urgent || standing.Urgent
		}
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, node.RequestAnnotation, request.String())
		return Requested, ""
	}), nil
}

// List names the nodes that Request would ask for, and writes nothing.
func List(ctx context.Context, client lease.Client, choice Choice) (Reboots, error) {
	targets, err := choice.forRequest(ctx, client)
	return Reboots{targets}, err
}

// Cancel withdraws the requests. A turn that only the request called for then rolls back.
func Cancel(ctx context.Context, client lease.Client, choice Choice) (Reboots, error) {
	candidates, err := choice.fetch(ctx, client)
	if err != nil {
		return Reboots{}, err
	}
	targets := make([]Reboot, len(candidates))
	for i, c := range candidates {
		targets[i] = c.Reboot
	}
	return editEach(ctx, client, targets, func(n *corev1.Node) (Outcome, string) {
		s := status.See(n)
		delete(n.Annotations, node.RequestAnnotation)
		switch {
		case !s.Requested && s.Phase == turn.Waiting && !s.Hold:
			return NotRequested, "it is due without a request; the label " + node.ExcludeLabel + " keeps it from rebooting"
		case !s.Requested:
			return NotRequested, ""
		case s.Record.MayGoDown():
			return Failed, "too late: the host has been asked to reboot"
		default:
			return Cancelled, ""
		}
	}), nil
}

// editEach edits the targets that are Chosen.
func editEach(ctx context.Context, client lease.Client, targets []Reboot, edit func(*corev1.Node) (Outcome, string)) Reboots {
	return Reboots{steer.Each(targets, func(result Reboot) Reboot {
		if result.Outcome != Chosen {
			return result
		}
		err := node.Update(ctx, client.API.CoreV1().Nodes(), result.Node, func(n *corev1.Node) error {
			result.bootID = n.Status.NodeInfo.BootID
			result.Outcome, result.Detail = edit(n)
			return nil
		})
		if err != nil {
			result.Outcome, result.Detail = Failed, kube.Cause(err)
		}
		return result
	})}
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
	if len(r.Nodes) == 0 {
		return []string{"no node matches"}
	}
	for _, n := range r.Nodes {
		line := n.Node + ": " + string(n.Outcome)
		if n.Kernel != "" {
			line += ", kernel " + n.Kernel
		}
		if !n.Booted.IsZero() {
			line += ", booted " + moment.Stamp(n.Booted)
		}
		if n.Detail != "" {
			line += ": " + n.Detail
		}
		lines = append(lines, line)
	}
	return lines
}
