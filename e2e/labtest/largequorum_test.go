package labtest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/e2e/lab"
)

func TestALargeGuardedWorkloadIsWatchedNotListedAndItsQuorumStillStopsEvictions(t *testing.T) {
	t.Parallel()
	const onA, others = 8, 100
	l := newLab(t, "a")
	shop := lab.Deployment("shop", onA)
	shop.Spec.Template.Spec.Affinity = nil
	l.create(shop)
	l.awaitReady("shop", onA)
	l.setCordon("a", true)
	l.addNode("b")
	l.addNode("c")
	l.patchApp("deployments", "shop", fmt.Sprintf(`{"spec":{"replicas":%d}}`, onA+others))
	pods := l.awaitReady("shop", onA+others)
	elsewhere := pods[slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName != "a" })].Name
	l.create(lab.PDB("shop", onA+others))
	l.drainAwaitPDB("shop", onA+others)
	r := l.startAgents(fmt.Sprint("--quorum=deployment/default/shop=", others))
	count := func(matches func(lab.Request) bool) int {
		return len(slices.DeleteFunc(r.agent("a").Requests(), func(request lab.Request) bool { return !matches(request) }))
	}
	evicts := func(q lab.Request) bool {
		return strings.HasSuffix(q.Path, "/eviction") && q.Code == http.StatusCreated
	}
	lists := func(q lab.Request) bool {
		return !q.Watch && strings.HasSuffix(q.Path, "/pods") && q.Query.Get("labelSelector") == "app=shop"
	}
	allowDisruptions := func(allowed int) {
		patch := fmt.Appendf(nil, `{"spec":{"minAvailable":%d}}`, onA+others-allowed)
		_, err := r.Client.PolicyV1().PodDisruptionBudgets("default").Patch(r.ctx, "shop", types.MergePatchType, patch, metav1.PatchOptions{})
		r.must(err)
	}
	r.makeDue("a")
	r.awaitBlocked("a", "drain", "shop")

	r.SteerPod(elsewhere, lab.Behaviour{Fault: lab.ProbeFails})
	r.drainAwaitPDB("shop", onA+others-1)
	allowDisruptions(2)
	r.awaitBlocked("a", "quorum", "deployment/default/shop")
	if evicted := count(evicts); evicted > 0 {
		t.Fatalf("%d pods were evicted without the quorum", evicted)
	}

	allowDisruptions(1)
	r.SteerPod(elsewhere, lab.Behaviour{})
	r.awaitRebooted("a")
	requests := r.agent("a").Requests()
	// The list before the reboot, and the one for the recovery, are still made.
	listings := slices.DeleteFunc(requests[slices.IndexFunc(requests, evicts):], func(q lab.Request) bool { return !lists(q) })
	if evicted := count(evicts); evicted != onA || len(listings) > 5 {
		t.Errorf("%d evictions took %d listings", evicted, len(listings))
	}
}
