package labtest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/internal/state/isolation"
)

// endpointStates lists "ready", "terminating" or "down" for each entry that the pod has in the Service.
func (w *webhookRig) endpointStates(service string, pod *corev1.Pod) string {
	w.t.Helper()
	list, err := w.Client.DiscoveryV1().EndpointSlices(pod.Namespace).List(w.ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service})
	w.must(err)
	var states []string
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			switch conditions := endpoint.Conditions; {
			case endpoint.TargetRef == nil || endpoint.TargetRef.UID != pod.UID:
			case *conditions.Ready:
				states = append(states, "ready")
			case *conditions.Serving && *conditions.Terminating:
				states = append(states, "terminating")
			default:
				states = append(states, "down")
			}
		}
	}
	return strings.Join(states, ",")
}

func (w *webhookRig) awaitEndpoint(service string, pod *corev1.Pod, want string) {
	w.t.Helper()
	w.eventuallyOK(func() error {
		if got := w.endpointStates(service, pod); got != want {
			return fmt.Errorf("%s is %q in Service %s, want %q", pod.Name, got, service, want)
		}
		return nil
	})
}

func localService(app string) *corev1.Service {
	service := lab.Service(app)
	service.Spec.Type, service.Spec.ExternalTrafficPolicy = corev1.ServiceTypeLoadBalancer, corev1.ServiceExternalTrafficPolicyLocal
	return service
}

func podOfApp(app, name, node string) *corev1.Pod {
	pod := lab.Pod(name, node)
	pod.Labels["app"] = app
	return pod
}

// withoutNewRights leaves the rights that the first release's chart gave.
func (w *webhookRig) withoutNewRights() {
	w.t.Helper()
	roles := w.Client.RbacV1().ClusterRoles()
	role, err := roles.Get(w.ctx, webhookName, metav1.GetOptions{})
	w.must(err)
	role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool {
		return slices.Contains(rule.Resources, "endpointslices") || slices.Contains(rule.Resources, "daemonsets")
	})
	_, err = roles.Update(w.ctx, role, metav1.UpdateOptions{})
	w.must(err)
}

func TestHeldPodIsATerminatingEndpointWhileItIsReady(t *testing.T) {
	t.Parallel()
	w := newLab(t, "a").newWebhookRig(10 * time.Minute)
	inner := lab.Service("web")
	inner.Name = "inner"
	w.create(lab.Pod("web", "a"), localService("web"), inner)
	pod := &w.awaitReady("web", 1)[0]
	w.startReplicas(2)
	awaitInBoth := func(state string) {
		t.Helper()
		w.awaitEndpoint("web", pod, state)
		w.awaitEndpoint("inner", pod, state)
	}
	awaitInBoth("ready")

	w.expectIsolation(pod)
	if states := w.endpointStates("web", pod); !strings.Contains(states, "terminating") {
		t.Errorf("right after its isolation, the pod is %q", states)
	}
	awaitInBoth("terminating")
	w.SteerPod("web", lab.Behaviour{Fault: lab.ProbeFails})
	awaitInBoth("down")
	w.SteerPod("web", lab.Behaviour{})
	awaitInBoth("terminating")
	w.must(w.Client.CoreV1().Pods("default").Delete(w.ctx, "web", *metav1.NewDeleteOptions(0)))
	awaitInBoth("")
}

func TestWithoutItsOwnEndpointsOnlyAPodThatOthersCoverIsHeld(t *testing.T) {
	t.Parallel()
	w := newLab(t, "a", "b").newWebhookRig(10 * time.Minute)
	w.withoutNewRights()
	w.Steer(func(*corev1.Pod) bool { return true }, lab.Behaviour{StopTime: time.Minute})
	last := &w.createExposed("last", 1, lab.Pod("last", "a"))[0]
	w.create(podOfApp("web", "web-a1", "a"), podOfApp("web", "web-a2", "a"), podOfApp("web", "web-b", "b"), localService("web"))
	web := w.awaitReady("web", 3)
	w.startReplicas(1)

	// A delete has no handover to wait for.
	w.must(w.Client.CoreV1().Pods("default").Delete(w.ctx, "web-b", metav1.DeleteOptions{}))
	w.awaitEvent(&web[2], "NotIsolated", "no other ready pod on its node")
	w.awaitEndpoint("web", &web[2], "terminating")
	w.must(w.evict(last))
	w.awaitEvent(last, "NotIsolated", "Service last has no other ready pod", "forbidden")
	w.awaitEndpoint("last", last, "terminating")

	w.expectIsolation(&web[0])
	w.awaitEndpoint("web", &web[0], "")
	w.SteerPod("web-a2", lab.Behaviour{Fault: lab.ProbeFails})
	w.awaitEvent(&web[0], "NotIsolated", "ends early")
	w.awaitEndpoint("web", &web[0], "terminating")
}

func TestLocalServicesLastNodeWaitsUntilAnotherHasServed(t *testing.T) {
	t.Parallel()
	w := newLab(t, "a", "b").newWebhookRig(10 * time.Minute)
	w.create(podOfApp("web", "web-a", "a"), podOfApp("web", "web-b", "b"), localService("web"), lab.PDB("web", 1))
	pods := w.awaitReady("web", 2)
	w.awaitAllowedDisruptions("web", 1)
	w.startReplicas(1)
	w.expectRefusal(&pods[0], "finds the pods on other nodes")
	w.awaitEndpoint("web", &pods[0], "ready")
	w.awaitAllowedDisruptions("web", 1)

	w.SteerPod("web-b", lab.Behaviour{Fault: lab.Manual})
	other := w.latest(&pods[1])
	for i := range other.Status.Conditions {
		other.Status.Conditions[i].LastTransitionTime = metav1.NewTime(time.Now().Add(-10*time.Minute - time.Second))
	}
	_, err := w.Client.CoreV1().Pods("default").UpdateStatus(w.ctx, other, metav1.UpdateOptions{})
	w.must(err)
	w.expectIsolation(&pods[0])
}

func TestPodThatTheFirstReleaseIsolatedIsFinished(t *testing.T) {
	t.Parallel()
	w := newLab(t, "a").newWebhookRig(time.Minute)
	w.SteerImage("db:1", lab.Behaviour{StopTime: 2 * time.Second})
	pod := &w.createExposed("db", 1, lab.StatefulSet("db", 1), peerService("db", "peers"))[0]
	// Today such a pod would not be held at all.
	now, heir := time.Now().UTC(), w.configuration()
	record := fmt.Sprintf(`{"version":1,"pod":%q,"cause":"deletion","since":%q,"deadline":%q,"labels":{"app":"db"},`+
		`"controller":{"apiVersion":"apps/v1","kind":"StatefulSet","name":"db","uid":%q,"controller":true},`+
		`"heir":{"apiVersion":"admissionregistration.k8s.io/v1","kind":"ValidatingWebhookConfiguration","name":%q,"uid":%q,"controller":true}}`,
		pod.UID, now.Format(time.RFC3339), now.Add(2*time.Second).Format(time.RFC3339), metav1.GetControllerOf(pod).UID, heir.Name, heir.UID)
	history := w.recordPods()
	w.drainPatchPod(pod.Name, fmt.Sprintf(`{"metadata":{"labels":{"app":null,%q:"true"},"annotations":{%q:%q}}}`, isolation.Label, isolation.Annotation, record))
	w.startReplicas(1)

	history.expectHeld(pod, 2*time.Second)
	w.awaitGone(pod)
	w.awaitReady("db", 1)
}
