// Package cleanup removes what agents leave behind when they are uninstalled in mid-roll.
package cleanup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/drain"
	"github.com/noderota/noderota/internal/drain/surge"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/turn"
)

const retryInterval = 2 * time.Second

// Run restores every node of this lock and then deletes the Lease. It keeps trying until ctx ends.
func Run(ctx context.Context, client lease.Client, out io.Writer) error {
	var last error
	for {
		err := restoreAll(ctx, client, out)
		if err == nil {
			err = deleteLease(ctx, client)
		}
		if err == nil {
			_, err = fmt.Fprintln(out, "no node is in a turn, and the lock is deleted")
			return err
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return last
		case <-time.After(retryInterval):
		}
	}
}

// undoSurges covers the webhook's too, since no replica is left to finish them.
func undoSurges(ctx context.Context, api kubernetes.Interface, othersNodes []string) error {
	nodeOf := func(pod *corev1.Pod) string { return pod.Spec.NodeName }
	nodes, err := kube.List(ctx, api.CoreV1().Pods(metav1.NamespaceAll), kube.Filter{Labels: surge.ReleasedLabel}, nodeOf)
	if err != nil {
		return fmt.Errorf("listing the pods that are in mid-surge: %w", err)
	}
	slices.Sort(nodes)
	for _, name := range slices.Compact(nodes) {
		if !slices.Contains(othersNodes, name) {
			err = errors.Join(err, drain.UndoSurges(ctx, api, name))
		}
	}
	return err
}

func restoreAll(ctx context.Context, client lease.Client, out io.Writer) error {
	nodes, ours := client.API.CoreV1().Nodes(), lock.State{Name: client.Where.String()}
	all, err := kube.List(ctx, nodes, kube.Filter{}, func(n *corev1.Node) found {
		marks := []string{node.TurnAnnotation, node.RequestAnnotation, node.NotesAnnotation}
		return found{n.Name, ours.Owns(node.Summarize(n)), slices.ContainsFunc(marks, func(key string) bool { return metav1.HasAnnotation(n.ObjectMeta, key) })}
	})
	if err != nil {
		return fmt.Errorf("listing the nodes: %w", err)
	}
	var others []string
	for _, n := range all {
		if !n.isOurs {
			others = append(others, n.name)
		}
	}
	failures := []error{undoSurges(ctx, client.API, others)}
	for _, n := range all {
		if !n.isOurs || !n.isMarked {
			continue
		}
		err := node.Update(ctx, nodes, n.name, restore)
		if err == nil {
			_, err = fmt.Fprintf(out, "node %s is given back\n", n.name)
		}
		if !apierrors.IsNotFound(err) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

type found struct {
	name             string
	isOurs, isMarked bool
}

func restore(n *corev1.Node) error {
	record, err := node.RecordOf(n)
	if err != nil {
		return err
	}
	ready, _ := node.Readiness(n)
	booted := ready && n.Status.NodeInfo.BootID != record.Reboot.ReportedBootID()
	if record.MayGoDown() && !booted && !record.Unlocked {
		const format = "node %s was asked to reboot and is not back, so it stays cordoned; if it will not reboot, run `noderota unlock --force %[1]s` and clean up again"
		return fmt.Errorf(format, n.Name)
	}
	delete(n.Annotations, node.RequestAnnotation)
	return node.Apply(n, func(d *node.Draft) {
		if record.MayGoDown() {
			d.Record.Recovery.Booted = booted
		}
		d.Restore()
		d.Forget()
		// kured's entry may outlast us, and a new install must not take its turn over again.
		d.Notes = turn.Notes{KuredTurn: d.Notes.KuredTurn}
	})
}

func deleteLease(ctx context.Context, client lease.Client) error {
	err := client.API.CoordinationV1().Leases(client.Where.Namespace).Delete(ctx, client.Where.Name, metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting Lease %s/%s: %w", client.Where.Namespace, client.Where.Name, err)
	}
	return nil
}
