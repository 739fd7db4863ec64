package drain

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderota/noderota/internal/cluster/pod/pdb"
	"github.com/noderota/noderota/internal/cluster/workload"
)

// budgetsOf opens the namespace's watch, so it is only for pods that have been refused.
func (p *pass) budgetsOf(pod *corev1.Pod) (budgets []*pdb.PDB, known bool) {
	all, err := p.budgets.Get(pod.Namespace).Items()
	return pdb.Selecting(pod, all), err == nil
}

// dueForATry returns the pods that are new, past their back-off, or under a budget that has just
// opened: as many as it allows disruptions. Calling granted notes that this opening has been used.
func (p *pass) dueForATry(pods []*corev1.Pod) (due []*corev1.Pod, granted func()) {
	batch := pdb.Batch{}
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
				opened = saw[state] != state.sawBudgets && mayGoNow(pod, budgets, state.refusal, batch)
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

func fingerprint(pod *corev1.Pod, budgets []*pdb.PDB) string {
	parts := []string{fmt.Sprint(workload.IsReady(pod)), string(pod.Status.Phase)}
	for _, budget := range budgets {
		parts = append(parts, budget.ResourceVersion)
	}
	return strings.Join(parts, " ")
}

// mayGoNow foresees the API server's answer; a wrong guess costs a request or a back-off, no more.
func mayGoNow(pod *corev1.Pod, budgets []*pdb.PDB, last *refusal, batch pdb.Batch) bool {
	if len(budgets) == 0 || pdb.IsExempt(pod) {
		// No PDB holds the pod, so a 429 had another cause, and its back-off stands.
		return last.kind != tooManyRequests
	}
	return batch.Admit(pod, budgets)
}

func (p *pass) explainRefusal(pod *corev1.Pod) {
	refusal := p.stateOf(pod).refusal
	p.retryAt(refusal.retryAt)
	var budgets []*pdb.PDB
	if refusal.mayBeBudget() {
		budgets, _ = p.budgetsOf(pod)
	}
	kind, detail := Refused, "cannot be evicted: "+refusal.message
	switch {
	case len(budgets) > 1:
		detail = "cannot be evicted, as more than one budget selects it: " + pdb.Names(budgets)
	case len(budgets) == 1 && (refusal.kind == budgetClosed || budgets[0].Status.DisruptionsAllowed == 0):
		kind, detail = Budget, "is held by budget "+pdb.Names(budgets)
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
