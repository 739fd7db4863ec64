package prepull

import (
	"context"
	"errors"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// cleanUpTimeout fits into a pod's default grace period.
const cleanUpTimeout = 20 * time.Second

// cleanUp runs after Ctrl-C and after the timeout too.
func (r *run) cleanUp(ctx context.Context, result Result) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	var failures []error
	for _, p := range r.pullers {
		if !p.attempted {
			continue
		}
		err := r.persist(ctx, func(ctx context.Context) error { return r.remove(ctx, p) })
		switch {
		case err != nil && p.job != "":
			r.View.Note(fmt.Sprintf("%s could not be removed now, and will be deleted with the Job of the same name: %v", p.Ref, err))
		case err != nil:
			failures = append(failures, fmt.Errorf("%s could not be removed: %w", p.Ref, err))
		}
		if r.Job != "" && result.Outcome != Pulled {
			r.recordFailure(ctx, p, result)
		}
	}
	return errors.Join(failures...)
}

// recordFailure keeps the cause readable after Helm has deleted the Job and its log.
func (r *run) recordFailure(ctx context.Context, p *puller, result Result) {
	now := metav1.NewTime(r.clock.Now())
	// The same words are in the log, so a refusal here is not worth a line.
	_, _ = r.client.CoreV1().Events(p.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: p.Name + "." + p.id},
		InvolvedObject: corev1.ObjectReference{APIVersion: batchv1.SchemeGroupVersion.String(), Kind: "Job", Namespace: p.Namespace, Name: p.Name, UID: p.job},
		Type:           corev1.EventTypeWarning, Reason: "PrepullFailed", Message: result.err().Error(),
		Source: corev1.EventSource{Component: "noderota"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{})
}

// remove goes by name and label, because the answer to a creation may have been lost.
func (r *run) remove(ctx context.Context, p *puller) error {
	sets := r.client.AppsV1().DaemonSets(p.Namespace)
	set, err := sets.Get(ctx, p.Name, metav1.GetOptions{})
	if err == nil && set.Labels[runLabel] == p.id {
		err = sets.Delete(ctx, p.Name, deletionOf(set.UID))
	}
	if p.hasTimer && (ignoreGone(err) == nil || isRefusal(err)) {
		// The DaemonSet goes with its timer.
		err = r.client.BatchV1().Jobs(p.Namespace).Delete(ctx, p.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	}
	if p.uid == "" && isRefusal(err) {
		return nil
	}
	return ignoreGone(err)
}

func deletionOf(uid types.UID) metav1.DeleteOptions {
	return metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}, PropagationPolicy: new(metav1.DeletePropagationBackground)}
}

// ignoreGone takes a failed precondition as the object being gone.
func ignoreGone(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
