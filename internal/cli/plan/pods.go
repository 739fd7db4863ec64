package plan

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/cluster/pod/isolation"
	"github.com/noderota/noderota/internal/cluster/workload"
	"github.com/noderota/noderota/internal/drain"
	"github.com/noderota/noderota/internal/drain/surge"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/support/phrase"
)

// The kinds of finding about pods.
const (
	kindBudget       = "budget"
	kindTwoBudgets   = "two-budgets"
	kindNoController = "no-controller"
	kindLocalData    = "local-data"
	kindLastReplica  = "last-replica"
	kindNoOtherNode  = "no-other-node"
	kindSurge        = "surge"
	kindFinalizer    = "finalizer"
)

// workloads is what pods are judged against.
type workloads struct {
	// budgets is keyed by namespace.
	budgets map[string][]*policyv1.PodDisruptionBudget
	sizes   map[workload.Ref]size
}

type size struct {
	ref       workload.Ref
	ready     int
	suitsLone bool
}

func readWorkloads(ctx context.Context, client kubernetes.Interface) (workloads, error) {
	all, everywhere := kube.Filter{}, metav1.NamespaceAll
	budgets, err := kube.List(ctx, client.PolicyV1().PodDisruptionBudgets(everywhere), all, kube.Whole[*policyv1.PodDisruptionBudget])
	if err != nil {
		return workloads{}, fmt.Errorf("listing the budgets: %w", err)
	}
	deployments, err := kube.List(ctx, client.AppsV1().Deployments(everywhere), all, func(d *appsv1.Deployment) size {
		return size{workload.Ref{Kind: workload.Deployment, Namespace: d.Namespace, Name: d.Name}, int(d.Status.ReadyReplicas), workload.SuitsLoneSurge(d)}
	})
	if err != nil {
		return workloads{}, fmt.Errorf("listing the Deployments: %w", err)
	}
	sets, err := kube.List(ctx, client.AppsV1().StatefulSets(everywhere), all, func(s *appsv1.StatefulSet) size {
		return size{ref: workload.Ref{Kind: workload.StatefulSet, Namespace: s.Namespace, Name: s.Name}, ready: int(s.Status.ReadyReplicas)}
	})
	if err != nil {
		return workloads{}, fmt.Errorf("listing the StatefulSets: %w", err)
	}
	w := workloads{budgets: map[string][]*policyv1.PodDisruptionBudget{}, sizes: map[workload.Ref]size{}}
	for _, budget := range budgets {
		w.budgets[budget.Namespace] = append(w.budgets[budget.Namespace], budget)
	}
	for _, s := range slices.Concat(deployments, sets) {
		w.sizes[s.ref] = s
	}
	return w, nil
}

func (p *planner) podFindings(n node.Summary, pod *corev1.Pod, leaving []*corev1.Pod, options drain.Options) (findings []Finding) {
	name := pod.Namespace + "/" + pod.Name
	add := func(severity Severity, kind, message string) {
		findings = append(findings, Finding{severity, kind, name, "pod " + name + " " + message})
	}
	if pod.DeletionTimestamp != nil && len(pod.Finalizers) > 0 {
		add(Waits, kindFinalizer, "is held by finalizer "+phrase.List(pod.Finalizers))
	}
	if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return findings
	}
	elsewhere := gate.RunsElsewhere(p.caseOf(n), workload.PlacementOf(&pod.Spec), p.nodes)
	surged, _ := options.Surges(pod, func(ref workload.Ref) (bool, error) { return p.workloads.sizes[ref].suitsLone, nil })
	surged = surged && elsewhere || surge.IsReleased(pod)
	budgets := drain.BudgetsOf(pod, p.workloads.budgets[pod.Namespace])
	if forced := isolation.IsWebhookReplica(pod) && !elsewhere; !forced && pod.Status.Phase != corev1.PodPending {
		if severity, kind, message := judgeBudgets(pod, budgets, surged, elsewhere, leaving); severity != "" {
			add(severity, kind, message)
		}
	}
	switch {
	case metav1.GetControllerOfNoCopy(pod) == nil:
		add(Warns, kindNoController, "has no controller, so nothing will start it again")
	case !elsewhere:
		add(Warns, kindNoOtherNode, "can run on no other node")
	case surged:
		add(Warns, kindSurge, "is surged, which needs room for one more on another node")
	}
	if volumes := p.localVolumes(pod); len(volumes) > 0 {
		add(Warns, kindLocalData, "loses the data in "+phrase.List(volumes))
	}
	if owner, last := p.holdsLastReplicas(pod, leaving); last && !surged && len(budgets) == 0 {
		findings = append(findings, Finding{Warns, kindLastReplica, owner.String(), owner.String() + " has no ready pod on another node, so it is down while it moves"})
	}
	return findings
}

func judgeBudgets(pod *corev1.Pod, budgets []*policyv1.PodDisruptionBudget, surged, elsewhere bool, leaving []*corev1.Pod) (severity Severity, kind, message string) {
	if len(budgets) == 0 {
		return "", "", ""
	}
	if len(budgets) > 1 {
		return Blocks, kindTwoBudgets, "can never be evicted, as more than one budget selects it: " + drain.BudgetNames(budgets)
	}
	budget, status := budgets[0], budgets[0].Status
	under := "is under budget " + drain.BudgetNames(budgets)
	allowed := meta.FindStatusCondition(status.Conditions, policyv1.DisruptionAllowedCondition)
	spare := int(status.ExpectedPods - status.DesiredHealthy)
	switch {
	case !workload.IsReady(pod) && drain.PassesUnready(budget):
	case allowed != nil && allowed.Reason == policyv1.SyncFailedReason:
		return Blocks, kindBudget, under + ", which its controller cannot work out: " + allowed.Message
	case status.ObservedGeneration < budget.Generation:
		return Waits, kindBudget, under + ", whose controller has yet to see its latest change"
	case surged && spare >= 0:
	case status.ExpectedPods == 0:
		return Blocks, kindBudget, under + ", which can never allow an eviction: its pods have no controller that tells how many to expect"
	case spare <= 0:
		return Blocks, kindBudget, fmt.Sprintf("%s, which can never allow an eviction: it needs %d of %d pods", under, status.DesiredHealthy, status.ExpectedPods)
	case !elsewhere && countUnder(budget, leaving) > spare:
		return Blocks, kindBudget, under + ", which waits for replacements that no other node can run"
	case status.DisruptionsAllowed == 0:
		return Waits, kindBudget, fmt.Sprintf("%s, which needs %d healthy pods and has %d", under, status.DesiredHealthy, status.CurrentHealthy)
	}
	return "", "", ""
}

func countUnder(budget *policyv1.PodDisruptionBudget, pods []*corev1.Pod) (count int) {
	for _, pod := range pods {
		count += len(drain.BudgetsOf(pod, []*policyv1.PodDisruptionBudget{budget}))
	}
	return count
}

// localVolumes counts the host's folders only for a node that will not come back.
func (p *planner) localVolumes(pod *corev1.Pod) (names []string) {
	for _, volume := range pod.Spec.Volumes {
		if volume.EmptyDir != nil {
			names = append(names, "emptyDir "+volume.Name)
		} else if volume.HostPath != nil && p.Retire {
			names = append(names, "hostPath "+volume.Name)
		}
	}
	return names
}

func (p *planner) holdsLastReplicas(pod *corev1.Pod, leaving []*corev1.Pod) (workload.Ref, bool) {
	owner, _ := workload.WorkloadOf(pod)
	here := 0
	for _, other := range leaving {
		if same, _ := workload.WorkloadOf(other); same == owner && workload.IsReady(other) && other.DeletionTimestamp == nil {
			here++
		}
	}
	known, found := p.workloads.sizes[owner]
	return owner, found && here > 0 && here >= known.ready
}
