package drain

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/internal/cluster/workload"
)

// BudgetsOf returns those of the budgets that select the pod.
func BudgetsOf(pod *corev1.Pod, budgets []*policyv1.PodDisruptionBudget) []*policyv1.PodDisruptionBudget {
	var selecting []*policyv1.PodDisruptionBudget
	for _, budget := range budgets {
		if budget.Namespace != pod.Namespace {
			continue
		}
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err == nil && selector.Matches(labels.Set(pod.Labels)) {
			selecting = append(selecting, budget)
		}
	}
	return selecting
}

// BudgetNames lists budgets for a message.
func BudgetNames(budgets []*policyv1.PodDisruptionBudget) string {
	names := make([]string, len(budgets))
	for i, budget := range budgets {
		names[i] = budget.Namespace + "/" + budget.Name
	}
	return strings.Join(names, ", ")
}

// PassesUnready reports whether the budget lets a pod that is not ready go without counting it.
func PassesUnready(budget *policyv1.PodDisruptionBudget) bool {
	policy := budget.Spec.UnhealthyPodEvictionPolicy
	return (policy != nil && *policy == policyv1.AlwaysAllow) ||
		(budget.Status.DesiredHealthy > 0 && budget.Status.CurrentHealthy >= budget.Status.DesiredHealthy)
}

// budgetsOf opens the namespace's watch, so it is only for pods that have been refused.
func (p *pass) budgetsOf(pod *corev1.Pod) (budgets []*policyv1.PodDisruptionBudget, known bool) {
	all, err := p.budgets.Get(pod.Namespace).Items()
	return BudgetsOf(pod, all), err == nil
}

// dueForATry returns the pods that are new, past their back-off, or under a budget that has just
// opened: as many as it has places. Calling granted notes that this opening has been used.
func (p *pass) dueForATry(pods []*corev1.Pod) (due []*corev1.Pod, granted func()) {
	taken := map[types.UID]int32{}
	saw := map[*podState]string{}
	for _, pod := range pods {
		state := p.stateOf(pod)
		if state.refusal == nil {
			due = append(due, pod)
			continue
		}
		opened := false
		if state.refusal.mayBeBudget() {
			if budgets, known := p.budgetsOf(pod); known {
				saw[state] = fingerprint(pod, budgets)
				opened = saw[state] != state.sawBudgets && takePlace(pod, budgets, state.refusal, taken)
			}
		}
		if opened || !p.now.Before(state.refusal.retryAt) {
			due = append(due, pod)
		} else {
			p.explainRefusal(pod)
		}
	}
	return due, func() {
		for state, budgets := range saw {
			state.sawBudgets = budgets
		}
	}
}

func fingerprint(pod *corev1.Pod, budgets []*policyv1.PodDisruptionBudget) string {
	parts := []string{fmt.Sprint(workload.IsReady(pod)), string(pod.Status.Phase)}
	for _, budget := range budgets {
		parts = append(parts, budget.ResourceVersion)
	}
	return strings.Join(parts, " ")
}

// takePlace foresees the API server's answer; a wrong guess costs a request or a back-off, no more.
func takePlace(pod *corev1.Pod, budgets []*policyv1.PodDisruptionBudget, last *refusal, taken map[types.UID]int32) bool {
	if len(budgets) == 0 || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return last.kind != tooManyRequests
	}
	budget := budgets[0]
	switch {
	case len(budgets) > 1:
		return false
	case !workload.IsReady(pod) && PassesUnready(budget):
		return true
	case budget.Status.ObservedGeneration < budget.Generation || taken[budget.UID] >= budget.Status.DisruptionsAllowed:
		return false
	}
	taken[budget.UID]++
	return true
}

func (p *pass) explainRefusal(pod *corev1.Pod) {
	refusal := p.stateOf(pod).refusal
	p.retryAt(refusal.retryAt)
	var budgets []*policyv1.PodDisruptionBudget
	if refusal.mayBeBudget() {
		budgets, _ = p.budgetsOf(pod)
	}
	kind, detail := Refused, "cannot be evicted: "+refusal.message
	switch {
	case len(budgets) > 1:
		detail = "cannot be evicted, as more than one budget selects it: " + BudgetNames(budgets)
	case len(budgets) == 1 && (refusal.kind == budgetClosed || budgets[0].Status.DisruptionsAllowed == 0):
		kind, detail = Budget, "is held by budget "+BudgetNames(budgets)
	case refusal.kind == budgetClosed && refusal.budget != "":
		kind, detail = Budget, "is held by budget "+pod.Namespace+"/"+refusal.budget
	case refusal.kind == tooManyRequests && refusal.backoff == firstBackoff:
		// This is how an isolation begins, and the watch is about to show it.
		kind = Stopping
	case refusal.kind == unanswered:
		kind, detail = Webhook, "waits for the graceful-drain webhook to answer"
	case refusal.kind == outage:
		kind = Unreachable
	}
	if refusal.lasting >= maxLastingRefusals {
		p.fail(pod, detail)
		return
	}
	p.hold(pod, kind, detail)
}
