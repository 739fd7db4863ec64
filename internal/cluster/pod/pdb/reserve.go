package pdb

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/noderota/noderota/internal/cluster/kube"
)

// RenewEvery is half of the time for which the disruption controller keeps an entry of status.disruptedPods.
const RenewEvery = time.Minute

// Read returns the PDBs that select the pod.
func Read(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) ([]*PDB, error) {
	all, err := kube.List(ctx, client.PolicyV1().PodDisruptionBudgets(pod.Namespace), kube.Filter{}, kube.Whole[*PDB])
	if err != nil {
		return nil, fmt.Errorf("reading PDBs: %w", err)
	}
	return Selecting(pod, all), nil
}

// Reserve uses an allowed disruption for the pod, as an eviction would, or returns a ClosedError. It is safe to repeat.
func Reserve(ctx context.Context, client kubernetes.Interface, pdb *PDB, pod string, now time.Time) error {
	err := updateStatus(ctx, client, pdb, func(latest *PDB) error {
		if err := Check(latest, pod); err != nil {
			return err
		}
		markDisrupted(latest, pod, now)
		return nil
	})
	if apierrors.IsConflict(err) {
		return ClosedError{fmt.Sprintf("The disruption budget %s is busy with other evictions.", pdb.Name)}
	}
	return err
}

// CountAsGone makes the PDB count the pod as disrupted, whether or not it allows that.
func CountAsGone(ctx context.Context, client kubernetes.Interface, pdb *PDB, pod string, now time.Time) error {
	return updateStatus(ctx, client, pdb, func(latest *PDB) error {
		markDisrupted(latest, pod, now)
		return nil
	})
}

// updateStatus is a compare-and-swap, so it is safe beside other replicas and the API server itself.
func updateStatus(ctx context.Context, client kubernetes.Interface, pdb *PDB, change func(*PDB) error) error {
	pdbs := client.PolicyV1().PodDisruptionBudgets(pdb.Namespace)
	latest := pdb.DeepCopy()
	backoff := wait.Backoff{Steps: 12, Duration: 10 * time.Millisecond, Factor: 1.4, Jitter: 1}
	err := retry.RetryOnConflict(backoff, func() (err error) {
		if latest == nil {
			if latest, err = pdbs.Get(ctx, pdb.Name, metav1.GetOptions{}); err != nil {
				return err
			}
		}
		if err = change(latest); err == nil {
			_, err = pdbs.UpdateStatus(ctx, latest, metav1.UpdateOptions{})
		}
		latest = nil
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if _, closed := errors.AsType[ClosedError](err); err == nil || closed {
		return err
	}
	return fmt.Errorf("writing PDB %s: %w", pdb.Name, err)
}
