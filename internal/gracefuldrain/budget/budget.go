// Package budget takes a pod's place in a PodDisruptionBudget the way the API server does for an eviction.
// Each write is a compare-and-swap, so that it is safe beside other replicas and the API server itself.
package budget

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
	conditions "k8s.io/component-helpers/apps/poddisruptionbudget"

	"github.com/noderota/noderota/internal/cluster/kube"
)

const (
	// RenewEvery is half of the time for which the disruption controller remembers a place.
	RenewEvery = time.Minute
	// maxDisrupted is the API server's own limit.
	maxDisrupted = 2000
)

// ClosedError says that a budget allows no disruption now.
type ClosedError struct{ Reason string }

func (e ClosedError) Error() string { return e.Reason }

// Budget is one that selects a pod.
type Budget struct {
	Selector labels.Selector
	object   *policyv1.PodDisruptionBudget
}

// Of reads the budgets that select the pod.
func Of(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) ([]Budget, error) {
	all, err := kube.List(ctx, client.PolicyV1().PodDisruptionBudgets(pod.Namespace), kube.Filter{}, kube.Whole[*policyv1.PodDisruptionBudget])
	if err != nil {
		return nil, fmt.Errorf("reading budgets: %w", err)
	}
	var budgets []Budget
	for _, object := range all {
		selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector)
		if err == nil && selector.Matches(labels.Set(pod.Labels)) {
			budgets = append(budgets, Budget{Selector: selector, object: object})
		}
	}
	return budgets, nil
}

// Check returns a ClosedError if the budget, as it was read, has no place for the pod.
func (b Budget) Check(pod string) error { return check(b.object, pod) }

// Reserve takes a place for the pod, or returns a ClosedError. A pod that has its place keeps it.
func (b Budget) Reserve(ctx context.Context, client kubernetes.Interface, pod string, now time.Time) error {
	err := b.update(ctx, client, func(object *policyv1.PodDisruptionBudget) error {
		if err := check(object, pod); err != nil {
			return err
		}
		enter(object, pod, now)
		return nil
	})
	if apierrors.IsConflict(err) {
		return ClosedError{fmt.Sprintf("The disruption budget %s is busy with other evictions.", b.object.Name)}
	}
	return err
}

// Count makes the budget count the pod as gone, whether or not it has a place to spare.
func (b Budget) Count(ctx context.Context, client kubernetes.Interface, pod string, now time.Time) error {
	return b.update(ctx, client, func(object *policyv1.PodDisruptionBudget) error {
		enter(object, pod, now)
		return nil
	})
}

func (b Budget) update(ctx context.Context, client kubernetes.Interface, change func(*policyv1.PodDisruptionBudget) error) error {
	budgets := client.PolicyV1().PodDisruptionBudgets(b.object.Namespace)
	object := b.object.DeepCopy()
	backoff := wait.Backoff{Steps: 12, Duration: 10 * time.Millisecond, Factor: 1.4, Jitter: 1}
	err := retry.RetryOnConflict(backoff, func() (err error) {
		if object == nil {
			if object, err = budgets.Get(ctx, b.object.Name, metav1.GetOptions{}); err != nil {
				return err
			}
		}
		if err = change(object); err == nil {
			_, err = budgets.UpdateStatus(ctx, object, metav1.UpdateOptions{})
		}
		object = nil
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if _, closed := errors.AsType[ClosedError](err); err == nil || closed {
		return err
	}
	return fmt.Errorf("writing budget %s: %w", b.object.Name, err)
}

func check(object *policyv1.PodDisruptionBudget, pod string) error {
	status := object.Status
	_, hasPlace := status.DisruptedPods[pod]
	switch {
	case hasPlace:
		return nil
	case status.ObservedGeneration < object.Generation || len(status.DisruptedPods) > maxDisrupted:
		return ClosedError{fmt.Sprintf("The disruption budget %s is still being processed by the server.", object.Name)}
	case status.DisruptionsAllowed <= 0:
		const format = "The disruption budget %s needs %d healthy pods and has %d currently"
		return ClosedError{fmt.Sprintf(format, object.Name, status.DesiredHealthy, status.CurrentHealthy)}
	default:
		return nil
	}
}

func enter(object *policyv1.PodDisruptionBudget, pod string, now time.Time) {
	status := &object.Status
	if _, hasPlace := status.DisruptedPods[pod]; !hasPlace && status.DisruptionsAllowed > 0 {
		if status.DisruptionsAllowed--; status.DisruptionsAllowed == 0 {
			conditions.UpdateDisruptionAllowedCondition(object)
		}
	}
	if status.DisruptedPods == nil {
		status.DisruptedPods = map[string]metav1.Time{}
	}
	status.DisruptedPods[pod] = metav1.NewTime(now)
}
