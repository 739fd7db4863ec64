package sim

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/internal/agent"
	"github.com/noderota/noderota/internal/cluster/workload"
	"github.com/noderota/noderota/internal/turn"
)

// daemon is a machine's pod of a DaemonSet that runs everywhere.
type daemon struct {
	ready bool
	since time.Time
	// run counts its starts, and boot is the one that it last started on.
	run, boot int
}

func (m *machine) startDaemon() {
	if m.down {
		return
	}
	m.daemon.run++
	m.daemon.boot = m.boots
	m.setDaemonReady(true)
}

func (m *machine) setDaemonReady(ready bool) {
	m.daemon.ready, m.daemon.since = ready, m.world.now
	m.world.note("daemon on %s ready=%v", m.name, ready)
	if m.process != nil {
		m.process.changed(podStream)
	}
}

// Pods shows the daemon. Through a reboot its status lingers, as a real one does.
func (p *process) Pods(_ context.Context, how agent.Freshness) (pods []*corev1.Pod, err error) {
	if how == agent.Fresh {
		err = p.request()
	} else {
		_, err = p.watched(podStream)
	}
	if !p.world.hasDaemonSet {
		return nil, err
	}
	d, ready := p.machine.daemon, corev1.ConditionFalse
	if d.ready {
		ready = corev1.ConditionTrue
	}
	return []*corev1.Pod{{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "cni-" + p.machine.name, OwnerReferences: []metav1.OwnerReference{
			{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "cni", Controller: new(true)},
		}},
		Status: corev1.PodStatus{
			Phase:             corev1.PodRunning,
			Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.NewTime(d.since.Add(p.machine.skew))}},
			ContainerStatuses: []corev1.ContainerStatus{{RestartCount: int32(d.run)}},
		},
	}}, err
}

func (p *process) DaemonSetBelongs(context.Context, turn.Daemon, workload.Site) (bool, error) {
	return true, p.request()
}
