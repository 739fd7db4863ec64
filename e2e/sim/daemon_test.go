package sim

import (
	"context"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/internal/agent"
	"github.com/noderota/noderota/internal/state/balancer"
	"github.com/noderota/noderota/internal/state/workload"
	"github.com/noderota/noderota/internal/turn"
)

// daemon is a machine's pod of a DaemonSet that runs everywhere, or its static pod.
type daemon struct {
	// broken keeps it from starting until the next boot.
	ready, broken bool
	revision      int
	since         time.Time
	// run counts its starts, and boot is the one that it last started on.
	run, boot int
}

func (m *machine) startDaemon() {
	if m.daemon.revision = m.world.daemonRevision; m.down || m.daemon.broken {
		return
	}
	m.daemon.run++
	m.daemon.boot = m.boots
	m.setDaemonReady(true)
	m.meetUpdate()
}

func (m *machine) setDaemonReady(ready bool) {
	m.daemon.ready, m.daemon.since = ready, m.world.now
	m.world.note("daemon on %s ready=%v", m.name, ready)
	if m.process != nil {
		m.process.changed(podStream)
	}
}

// restartDaemonSet is `kubectl rollout restart`.
func (w *world) restartDaemonSet() {
	w.count("DaemonSet restarted", "admin")
	w.daemonRevision, w.daemonChanged = w.daemonRevision+1, w.now
	for i, m := range w.machines {
		w.after(time.Duration(i)*20*time.Second+time.Second, func() {
			if !m.down {
				m.daemon.revision = w.daemonRevision
				m.setDaemonReady(false)
				w.after(w.upTo(15*time.Second), m.startDaemon)
			}
		})
	}
}

func (w *world) daemonStatus() (status workload.Status) {
	for _, m := range w.machines {
		if m.node != nil {
			status.Pods = append(status.Pods, workload.PodOf(m.daemonPod()))
		}
	}
	return status
}

// Pods shows the daemon, and the pods of apps. Through a reboot its status lingers, as a real one does.
func (p *process) Pods(_ context.Context, how agent.Freshness) (pods []*corev1.Pod, err error) {
	if how == agent.Fresh {
		err = p.request()
	} else {
		_, err = p.watched(podStream)
	}
	if !p.world.hasDaemonSet {
		return nil, err
	}
	for _, other := range p.world.podsWhere(func(other *pod) bool { return other.on == p.machine && other.app != nil }) {
		pods = append(pods, other.object())
	}
	return append(pods, p.machine.daemonPod()), err
}

func (m *machine) daemonPod() *corev1.Pod {
	d, ready := m.daemon, corev1.ConditionFalse
	if d.ready {
		ready = corev1.ConditionTrue
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "daemon-" + m.name, Labels: map[string]string{"controller-revision-hash": strconv.Itoa(d.revision)}},
		Spec:       corev1.PodSpec{NodeName: m.name},
		Status: corev1.PodStatus{
			Phase:             corev1.PodRunning,
			Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.NewTime(d.since.Add(m.skew))}},
			ContainerStatuses: []corev1.ContainerStatus{{RestartCount: int32(d.run)}},
		},
	}
	if d.broken {
		pod.Status.ContainerStatuses[0].State.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}
	}
	if m.world.update == breaksStaticPod {
		pod.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: ""}
	} else {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "cni", Controller: new(true)}}
	}
	return pod
}

func (p *process) DaemonSet(context.Context, workload.Ref) (*appsv1.DaemonSet, error) {
	err, w := p.request(), p.world
	revision := map[string]string{appsv1.DeprecatedTemplateGeneration: strconv.Itoa(w.daemonRevision)}
	return &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Annotations: revision, CreationTimestamp: metav1.NewTime(w.daemonChanged)}}, err
}

func (p *process) DaemonSets(context.Context) (sets []agent.DaemonSet, err error) {
	err = p.request()
	if w := p.world; w.hasDaemonSet && w.update != breaksStaticPod {
		sets = []agent.DaemonSet{{Daemon: turn.Daemon{Namespace: "default", Name: "cni", Revision: strconv.Itoa(w.daemonRevision)}, Works: true}}
	}
	return sets, err
}

func (p *process) PodsOf(context.Context, *appsv1.DaemonSet, string) ([]*corev1.Pod, error) {
	return nil, p.request()
}

// UnscheduledPods has none, and Balancers neither: both are tested against real controllers.
func (p *process) UnscheduledPods(context.Context) ([]*corev1.Pod, error) { return nil, nil }
func (p *process) HasOneNode(context.Context) (bool, error)               { return len(p.world.summaries) == 1, nil }
func (p *process) Balancers(context.Context) ([]balancer.Service, error)  { return nil, nil }
