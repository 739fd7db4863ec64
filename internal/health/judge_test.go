package health

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/internal/state/workload"
	"github.com/noderota/noderota/internal/turn"
)

var noon = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)

// scene is node a, which booted at noon and is on probation until half past. It is its own Evidence.
type scene struct {
	trial   Trial
	rules   Rules
	facts   Facts
	pods    []*corev1.Pod
	set     *appsv1.DaemonSet
	peers   map[string]Peer
	desired map[string]int
	err     error
}

func newScene() *scene {
	s := &scene{rules: Rules{WorkloadTimeout: 2 * time.Minute, MaxWait: 24 * time.Hour, Probation: 30 * time.Minute}, set: &appsv1.DaemonSet{}, desired: map[string]int{}}
	s.facts = Facts{Now: noon.Add(time.Minute), BootTime: noon, Ready: true, Site: workload.Site{Name: "a"}, Evidence: s}
	s.facts.Boot.ID = "second"
	s.trial = Trial{WasHealthy: true, InService: noon, Probation: turn.Probation{Until: noon.Add(30 * time.Minute), Due: noon.Add(-time.Hour)}}
	s.trial.Daemons = []turn.Daemon{{Namespace: "n", Name: "cni", Revision: workload.RevisionOf(s.set)}}
	s.peers = map[string]Peer{"old": {Ready: true, Booted: noon.AddDate(0, 0, -9)}, "joined": {Ready: true, Booted: noon}, "updated": {Ready: true, Updated: true, Suspect: true}}
	s.run("DaemonSet", "cni", "a")
	return s
}

func (s *scene) run(kind, owner, on string) *corev1.Pod {
	name := fmt.Sprint(owner, "-", len(s.pods))
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "n", Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(s.facts.Now), Labels: map[string]string{appsv1.ControllerRevisionHashLabelKey: "1"},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: owner, Controller: new(true)}},
	}, Spec: corev1.PodSpec{NodeName: on}}
	s.pods = append(s.pods, pod)
	return s.turn(pod, "")
}

// turn makes the pod ready, or else wait for that reason.
func (s *scene) turn(pod *corev1.Pod, waiting string) *corev1.Pod {
	ready, container := corev1.ConditionTrue, corev1.ContainerStatus{Name: "c", Ready: true}
	if waiting != "" {
		ready, container.Ready, container.State.Waiting = corev1.ConditionFalse, false, &corev1.ContainerStateWaiting{Reason: waiting}
	}
	pod.Status = corev1.PodStatus{
		Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{container},
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.NewTime(s.facts.Now)}},
	}
	return pod
}

func (s *scene) crash(pod *corev1.Pod) *corev1.Pod { return s.turn(pod, "CrashLoopBackOff") }

// app is a workload that a drain has moved while it had its one pod, which now crashes on a.
func (s *scene) app(name string) *corev1.Pod {
	s.desired[name] = 1
	s.trial.Moved = append(s.trial.Moved, workload.Moved{Kind: workload.StatefulSet, Namespace: "n", Name: name, Ready: 1, Revision: "1"})
	return s.crash(s.run("StatefulSet", name, "a"))
}

func (s *scene) restartDaemonSet() {
	s.set = &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{
		Generation: 2, Annotations: map[string]string{appsv1.DeprecatedTemplateGeneration: "2"}, CreationTimestamp: metav1.NewTime(s.facts.Now),
	}}
	s.trial.Daemons[0].Revision = "1"
}

// after lets time pass, and judges.
func (s *scene) after(d time.Duration) Result {
	s.facts.Now = s.facts.Now.Add(d)
	result := Judge(s.trial, s.rules, s.facts)
	s.trial.Probation = result.Probation
	return result
}

func (s *scene) bootAgain() {
	s.after(time.Second)
	s.facts.Boot.ID, s.facts.BootTime = s.facts.Boot.ID+"+", s.facts.Now
}

func (s *scene) flap(times int) {
	for range times {
		s.facts.Ready = false
		s.after(25 * time.Second)
		s.facts.Ready = true
		s.after(5 * time.Second)
	}
}

func (s *scene) Pods() (own []*corev1.Pod, _ error) {
	for _, pod := range s.pods {
		if pod.Spec.NodeName == "a" {
			own = append(own, pod)
		}
	}
	return own, s.err
}

func (s *scene) Workload(ref workload.Ref) (workload.Status, error) {
	status := workload.Status{Ref: ref, Observed: true, Desired: s.desired[ref.Name]}
	for _, pod := range s.pods {
		if pod.OwnerReferences[0].Name == ref.Name {
			status.Pods = append(status.Pods, workload.PodOf(pod))
		}
	}
	return status, nil
}

func (s *scene) DaemonSet(workload.Ref) (*appsv1.DaemonSet, error) { return s.set, nil }
func (s *scene) Peer(name string) (Peer, error)                    { return s.peers[name], nil }
func (s *scene) Moved(*corev1.Pod) ([]workload.Moved, error)       { return nil, nil }

func devices(name corev1.ResourceName) corev1.ResourceList {
	return corev1.ResourceList{name: resource.MustParse("1")}
}

func TestTheVerdictOnABoot(t *testing.T) {
	const daemon, app, timeout = "daemonset/n/cni is not ready", "statefulset/n/db lacks ready pods", 3 * time.Minute
	daemonFails := func(s *scene) { s.crash(s.pods[0]); s.after(time.Second) }
	appFails := func(s *scene) *corev1.Pod { pod := s.app("db"); s.after(timeout); return pod }
	for name, c := range map[string]struct {
		happens func(*scene)
		then    time.Duration
		want    Verdict
		cause   string
	}{
		"a healthy node is proving":              {func(*scene) {}, 0, Proving, ""},
		"and good at the end of its probation":   {func(*scene) {}, time.Hour, Good, ""},
		"what cannot be read is never good":      {func(s *scene) { s.err = errors.New("timeout") }, time.Hour, Proving, "cannot read"},
		"a node that is not Ready":               {func(s *scene) { s.facts.Ready = false }, 0, Bad, NotReady},
		"a fault outlasts the probation":         {daemonFails, time.Hour, Bad, daemon},
		"health ends it":                         {func(s *scene) { daemonFails(s); s.turn(s.pods[0], "") }, time.Minute, Proving, ""},
		"but not a moment between two crashes":   {func(s *scene) { daemonFails(s); s.turn(s.pods[0], "") }, time.Second, Bad, "has yet to stay ready"},
		"a revision before the fault excuses it": {func(s *scene) { s.restartDaemonSet(); s.after(time.Minute); daemonFails(s) }, 0, Proving, ""},
		"one after it does not":                  {func(s *scene) { daemonFails(s); s.restartDaemonSet() }, time.Minute, Bad, daemon},
		"a deleted DaemonSet is no fault":        {func(s *scene) { daemonFails(s); s.set = nil }, 0, Proving, ""},
		"nor does a removal taint excuse a pod that is gone": {func(s *scene) {
			s.pods, s.facts.Site.Taints = nil, []corev1.Taint{{Key: "karpenter.sh/disrupted", Effect: corev1.TaintEffectNoSchedule}}
		}, 0, Bad, "no pod here"},

		"a pod that crashes on an old node is a witness": {func(s *scene) { daemonFails(s); s.crash(s.run("DaemonSet", "cni", "old")) }, 0, Proving, ""},
		"one that is starting there is none":             {func(s *scene) { daemonFails(s); s.turn(s.run("DaemonSet", "cni", "old"), "ContainerCreating") }, 0, Bad, daemon},
		"nor one on a node that has joined since":        {func(s *scene) { daemonFails(s); s.crash(s.run("DaemonSet", "cni", "joined")) }, 0, Bad, daemon},
		"nor one on a node with the update":              {func(s *scene) { daemonFails(s); s.crash(s.run("DaemonSet", "cni", "updated")) }, 0, Bad, daemon},
		"nor one of another revision": {func(s *scene) {
			daemonFails(s)
			s.crash(s.run("DaemonSet", "cni", "old")).Labels[appsv1.ControllerRevisionHashLabelKey] = "2"
		}, 0, Bad, daemon},

		"nor one that failed before the update, among others that work": {func(s *scene) {
			daemonFails(s)
			s.run("DaemonSet", "cni", "old")
			s.crash(s.run("DaemonSet", "cni", "old")).Status.Conditions[0].LastTransitionTime.Time = noon.AddDate(0, 0, -1)
		}, 0, Bad, daemon},
		"nor one that fails in another way": {func(s *scene) {
			daemonFails(s)
			s.run("DaemonSet", "cni", "old")
			s.turn(s.run("DaemonSet", "cni", "old"), "ImagePullBackOff")
		}, 0, Bad, daemon},
		"a revision that works on an old node excuses nothing": {func(s *scene) {
			s.restartDaemonSet()
			s.run("DaemonSet", "cni", "old")
			s.after(time.Minute)
			daemonFails(s)
		}, 0, Bad, daemon},

		"a node that has lost its GPUs": {func(s *scene) { s.trial.Abilities = AbilitiesOf(s.facts.Site, devices("nvidia.com/gpu")) }, 0, Bad, "no devices of nvidia.com"},
		"but not one that has split them": {func(s *scene) {
			s.trial.Abilities, s.facts.Allocatable = AbilitiesOf(s.facts.Site, devices("nvidia.com/gpu")), devices("nvidia.com/mig-1g.5gb")
		}, 0, Proving, ""},
		"a node that has lost its network": {func(s *scene) {
			s.trial.Abilities = AbilitiesOf(s.facts.Site, nil)
			s.facts.Site.Taints = []corev1.Taint{{Key: corev1.TaintNodeNetworkUnavailable}}
		}, 0, Bad, "no network"},

		"a boot by itself":                        {(*scene).bootAgain, time.Second, Bad, turn.BootedAgain},
		"needs a whole new probation":             {func(s *scene) { s.after(20 * time.Minute); s.bootAgain(); s.after(0) }, 29 * time.Minute, Bad, turn.BootedAgain},
		"which ends it":                           {func(s *scene) { s.bootAgain(); s.after(0) }, 30 * time.Minute, Good, ""},
		"two relapses are borne":                  {func(s *scene) { s.flap(2) }, 0, Proving, ""},
		"the third is not":                        {func(s *scene) { s.flap(3) }, 29 * time.Minute, Bad, "three times"},
		"an application has time to start":        {func(s *scene) { s.app("db") }, time.Minute, Proving, ""},
		"and no more":                             {func(s *scene) { s.app("db") }, timeout, Bad, app},
		"unless they are no part of health":       {func(s *scene) { s.app("db"); s.rules.WorkloadTimeout = 0 }, timeout, Proving, ""},
		"one that never was ready proves nothing": {func(s *scene) { s.app("db"); s.trial.Moved = nil }, timeout, Proving, ""},
		"a pod that is meant to end is none":      {func(s *scene) { s.app("db").Spec.RestartPolicy = corev1.RestartPolicyOnFailure }, timeout, Proving, ""},
		"a team's own rollout":                    {func(s *scene) { s.app("db").Labels[appsv1.ControllerRevisionHashLabelKey] = "2" }, timeout, Proving, ""},
		"but not one after the fault":             {func(s *scene) { appFails(s).Labels[appsv1.ControllerRevisionHashLabelKey] = "2" }, timeout, Bad, app},
		"one that fails on an old node too":       {func(s *scene) { appFails(s); s.crash(s.run("StatefulSet", "db", "old")) }, 0, Proving, ""},
		"nor does a late revision hide behind a ready sibling": {func(s *scene) {
			failing := s.app("db")
			s.desired["db"], s.trial.Moved[0].Ready = 2, 2
			s.run("StatefulSet", "db", "a")
			s.after(timeout)
			failing.Labels[appsv1.ControllerRevisionHashLabelKey] = "2"
		}, timeout, Bad, app},
		"a slow pod clears it, though a sibling finds no node": {func(s *scene) {
			slow := appFails(s)
			s.desired["db"], s.trial.Lacking[0].Ready = 2, 2
			s.turn(s.run("StatefulSet", "db", ""), "ContainerCreating")
			s.turn(slow, "")
		}, time.Minute, Proving, ""},
		"or one on another node does": {func(s *scene) {
			slow := appFails(s)
			s.desired["db"], s.trial.Lacking[0].Ready = 2, 2
			s.turn(slow, "").Spec.NodeName = "old"
			s.run("StatefulSet", "db", "").Status = corev1.PodStatus{
				Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse}},
			}
		}, time.Minute, Proving, ""},
		"scaling up does not": {func(s *scene) { appFails(s); s.desired["db"] = 2; s.run("StatefulSet", "db", "joined") }, 0, Bad, app},
		"nor a surge that was undone": {func(s *scene) {
			old := s.turn(appFails(s), "")
			old.Spec.NodeName, old.Annotations = "old", map[string]string{workload.SurgeFailureAnnotation: "{}"}
		}, time.Minute, Bad, "its replacement failed"},
		"scaling down clears the fault":     {func(s *scene) { appFails(s); s.desired["db"] = 0 }, 0, Proving, ""},
		"one workload halts for --max-wait": {func(s *scene) { appFails(s) }, 24 * time.Hour, Good, ""},
		"two halt for good":                 {func(s *scene) { s.app("db"); s.app("web"); s.after(timeout) }, 48 * time.Hour, Bad, app},
		"a crash loop that is ready just now": {func(s *scene) {
			pod := s.app("db")
			s.facts.Now = s.facts.Now.Add(timeout)
			s.turn(pod, "").Status.ContainerStatuses[0].RestartCount = CrashLoop
		}, time.Second, Bad, "keeps restarting"},
	} {
		s := newScene()
		c.happens(s)
		if got := s.after(c.then); got.Verdict != c.want || got.Fault.Holds() != (c.cause != "") || !strings.Contains(got.Fault.Reason, c.cause) {
			t.Errorf("%s: verdict %d, %q", name, got.Verdict, got.Fault.Reason)
		}
	}
}

func TestTheVerdictOnADeletedNode(t *testing.T) {
	for name, c := range map[string]struct {
		deletion Deletion
		ago      time.Duration
		want     Verdict
	}{
		"in its reboot it may register again": {Deletion{InReboot: true}, 9 * time.Minute, Proving},
		"but not for ever":                    {Deletion{InReboot: true}, 10 * time.Minute, Bad},
		"nor after an autoscaler took it":     {Deletion{InReboot: true, Removed: true}, 0, Bad},
		"nor as another machine":              {Deletion{InReboot: true, Replaced: true}, 0, Bad},
		"an unhealthy one is lost at once":    {Deletion{Fault: NotReady}, 0, Bad},
		"a healthy one's agent may say so":    {Deletion{}, time.Second, Proving},
		"and silence is not health":           {Deletion{}, time.Minute, Bad},
	} {
		c.deletion.Since = noon.Add(-c.ago)
		if got, reason, until := OfDeletion(c.deletion, noon); got != c.want || (reason != "") != (got == Bad) || until.After(noon) != (got == Proving) {
			t.Errorf("%s: verdict %d, %q, until %v", name, got, reason, until)
		}
	}
}
