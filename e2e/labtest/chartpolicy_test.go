package labtest

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/e2e/lab"
)

func TestUpgradeOfTheRulesPassesADeadNodeAndRestartsNoAgent(t *testing.T) {
	t.Parallel()
	forEachHelm(t, func(t *testing.T, helm string) {
		l := newLab(t, "a", "b", "c")
		l.runHookPods("kube-system", "prepuller-job")
		const values = "--set=policy.enabled=true,prepuller.enabled=true,prepuller.hook.enabled=true,prepuller.images={web:1}"
		l.succeeds(l.helm(helm, "install", values, "--no-hooks"))
		l.awaitPodsWith("agent", "--policy=noderota-policy", 3)
		agents := func() (uids []types.UID) {
			for _, pod := range l.pods(componentLabel + "=agent") {
				if pod.DeletionTimestamp == nil {
					uids = append(uids, pod.UID)
				}
			}
			return uids
		}
		before := agents()
		// The pods turn unready before the taint comes, for which the DaemonSets' controller does not count again.
		l.Steer(func(pod *corev1.Pod) bool {
			return pod.Spec.NodeName == "a" && pod.Labels[componentLabel] != "prepuller-job"
		}, lab.Behaviour{Fault: lab.ProbeFails})
		for _, name := range []string{"noderota", "noderota-prepuller"} {
			l.eventually(name+" lacks one pod", func() bool {
				set, err := l.Client.AppsV1().DaemonSets("kube-system").Get(l.ctx, name, metav1.GetOptions{})
				return err == nil && set.Status.CurrentNumberScheduled == 3 && set.Status.NumberReady == 2
			})
		}
		l.stopNode("a")
		l.eventually("a has its taint", func() bool { return len(l.getNode("a").Spec.Taints) > 0 })

		l.succeeds(l.helm(helm, "upgrade", values, "--set=configuration.blackout=2026-12-24,pools[0].name=web,pools[0].selector=web", "--wait"))
		policy, err := l.Client.CoreV1().ConfigMaps("kube-system").Get(l.ctx, "noderota-policy", metav1.GetOptions{})
		l.must(err)
		if after := agents(); !slices.Equal(before, after) || !strings.Contains(policy.Data["policy.yaml"], "2026-12-24") {
			t.Errorf("the agents were %v and are %v, with the policy %v", before, after, policy.Data)
		}
	})
}

func TestHelmDoesNotWaitForAHookOrStopIt(t *testing.T) {
	t.Parallel()
	forEachHelm(t, func(t *testing.T, helm string) {
		l := newLab(t, "a", "b")
		l.SteerImage("smoke:1", lab.Behaviour{Fault: lab.CrashLoop})
		const values = "--set=hooks[0].name=smoke,hooks[0].stage=after-boot,hooks[0].image=smoke:"
		l.succeeds(l.helm(helm, "install", values+"1", "--wait"))
		l.patchNode("a", `{"metadata":{"labels":{"hook.noderota.io/noderota-hook-smoke":"kube-system"}},"spec":{"unschedulable":true}}`)
		l.eventually("the hook has a pod on the cordoned node", func() bool {
			pods := l.pods(componentLabel + "=hook")
			return len(pods) == 1 && pods[0].Spec.NodeName == "a"
		})

		l.succeeds(l.helm(helm, "upgrade", values+"2", map[string]string{"helm": "--wait=legacy", "helm3": "--wait"}[helm]))
		pods := l.pods(componentLabel + "=hook")
		if len(pods) != 1 || lab.IsReady(&pods[0]) || pods[0].DeletionTimestamp != nil || pods[0].Spec.InitContainers[0].Image != "smoke:1" {
			t.Errorf("got %v", pods)
		}
	})
}

func TestAgentMayReadItsPolicyAndWhatIsRequiredAndNoMore(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a")
	core := l.agentOfChart(`pools: [{name: db, selector: db, require: "configmaps/default/db {.data.state}=ready"}]`, "a").CoreV1()
	get := func(namespace, name string) error {
		_, err := core.ConfigMaps(namespace).Get(l.ctx, name, metav1.GetOptions{})
		return err
	}
	l.eventually("the agent may look for the required object", func() bool { return apierrors.IsNotFound(get("default", "db")) })
	l.eventuallyOK(func() error { return get("kube-system", "noderota-policy") })
	l.expectRefusal("read another name", get("default", "other"), "cannot get")
	l.expectRefusal("read another namespace", get("kube-system", "db"), "cannot get")
	_, err := core.ConfigMaps("kube-system").Patch(l.ctx, "noderota-policy", types.MergePatchType, []byte(`{"data":null}`), metav1.PatchOptions{})
	l.expectRefusal("change the policy", err, "cannot patch")
	_, err = core.Nodes().PatchStatus(l.ctx, "a", []byte(`{}`))
	l.expectRefusal("write its Node's status", err, "cannot patch")
}
