package labtest

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/e2e/lab"
)

func TestLastOpenNodeWaitsWhileOthersHaveCordonedTheRest(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b", "c")
	l.setCordon("b", true)
	l.setCordon("c", true)
	l.drainDeploy(lab.Deployment("web", 1))
	history, pod, r := l.recordPods(), l.pods("app=web")[0], l.startAgents()

	r.makeDue("a")
	r.awaitExplained("a", "room", "only once node b, c is back", "--max-wait ends the wait at")
	r.awaitEvent(pod.Name, "HoldsNode: ", "--max-wait ends the wait at")
	r.expectUncordonedSoFar("a")

	l.setCordon("b", false)
	r.awaitRebooted("a")
	l.expectKeptUp(history, "web")
}

func TestWaitForRoomEndsWithMaxWait(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b")
	l.setCordon("b", true)
	l.drainDeploy(lab.Deployment("web", 1))
	r := l.startAgents("--max-wait=3s")

	r.makeDue("a")
	r.awaitRebooted("a")
	r.awaitEvent("a", "WaitExpired: ", "may find no room")
}

func TestNodesGoOneAtATimeWhereThereIsRoomForOnlyOneNodesPods(t *testing.T) {
	t.Parallel()
	nodes := []string{"a", "b", "c", "d"}
	l := newLab(t, nodes...)
	l.drainDeploy(sized(lab.Deployment("web", 15), 3))
	r := l.startAgents("--concurrency=2")

	r.awaitRebooted(r.makeAllDue()...)

	cordoned := map[string]bool{}
	for _, n := range r.history() {
		if cordoned[n.Name] = n.Spec.Unschedulable; n.Spec.Unschedulable && slices.ContainsFunc(nodes, func(other string) bool { return other != n.Name && cordoned[other] }) {
			t.Fatalf("two nodes were out together: %v", cordoned)
		}
	}
}

func TestReplicasThatKeepApartWaitForNoCordonedSpare(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b", "spare")
	l.setCordon("spare", true)
	l.drainDeploy(lab.OnePerNode("web", 2))
	r := l.startAgents()
	r.makeDue("a")
	r.awaitRebooted("a")
}

func (l *testLab) limitPods(most, used int64) {
	l.t.Helper()
	hard := corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(most, resource.DecimalSI)}
	l.create(&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "pods"}, Spec: corev1.ResourceQuotaSpec{Hard: hard}})
	l.eventually("the quota is counted", func() bool {
		quota, err := l.Client.CoreV1().ResourceQuotas("default").Get(l.ctx, "pods", metav1.GetOptions{})
		return err == nil && quota.Status.Used.Pods().Value() == used
	})
}

func TestSurgesThatShareAQuotaTakeTurns(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b")
	l.deployOn("a", lab.Deployment("x", 1), lab.Deployment("y", 1))
	l.limitPods(3, 2)
	history := l.recordPods()
	l.startDrain("a", drainSettings(), drainGuard{}).awaitDone()
	l.expectKeptUp(history, "x", "y")
}

func TestPlanKnowsThatAFullQuotaAllowsNoSurge(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b")
	l.deployOn("a", lab.Deployment("web", 1))
	l.limitPods(1, 1)
	l.expectCLI(0, "plan --all", "ResourceQuota pods has no room", "it is down while it moves")
	l.create(lab.PDB("web", 1))
	l.drainAwaitPDB("web", 1)
	l.expectCLI(1, "plan --all", "can never allow an eviction")
}

func TestALastPodWaitsForTheRoomOfOneThatIsStopping(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b")
	l.deployOn("a", sized(lab.Deployment("web", 1), 10))
	old := lab.Pod("old", "b")
	lab.AskForCPUs(&old.Spec, 10)
	l.SteerPod("old", lab.Behaviour{StopTime: 6 * time.Second})
	l.create(old)
	l.awaitReady("old", 1)
	history := l.recordPods()
	l.must(l.Client.CoreV1().Pods("default").Delete(l.ctx, "old", metav1.DeleteOptions{}))
	l.startDrain("a", drainSettings(), drainGuard{}).awaitDone()
	l.expectKeptUp(history, "web")
}

func TestOfTwoReplicasTheOneThatCanMoveGoesFirst(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b")
	set, free := lab.StatefulSet("db", 2), lab.LocalVolume("data-db-0", "a")
	volume := free[0].(*corev1.PersistentVolume)
	volume.Spec.NodeAffinity, volume.Spec.PersistentVolumeSource = nil, corev1.PersistentVolumeSource{NFS: &corev1.NFSVolumeSource{Server: "nfs.invalid", Path: "/db"}}
	set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: free[1].(*corev1.PersistentVolumeClaim).Spec}}
	l.create(append(free, lab.LocalVolume("data-db-1", "a")...)...)
	l.onlyOn("a", func() { l.create(set); l.awaitReady("db", 2) })
	history := l.recordPods()
	l.startDrain("a", drainSettings(), drainGuard{}).awaitDone()
	l.expectKeptUp(history, "db")
}
