// Package notice reports what happens to a pod, in an Event and a log line.
package notice

import (
	"context"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
)

// Reason is that of an Event.
type Reason string

const (
	Isolated      Reason = "Isolated"
	NotIsolated   Reason = "NotIsolated"
	BadDelay      Reason = "BadDrainDelay"
	RemovalFailed Reason = "RemovalFailed"
	Surging       Reason = "Surging"
	SurgeFailed   Reason = "SurgeFailed"
	LastReplica   Reason = "LastReplica"
)

// Board sends Events in the background, so that no review waits for one.
type Board struct {
	events record.EventRecorder
	log    logrus.FieldLogger
}

// NewBoard returns a Board that works until ctx ends.
func NewBoard(ctx context.Context, client kubernetes.Interface, log logrus.FieldLogger) Board {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.CoreV1().Events("")})
	return Board{events: broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "noderota-graceful-drain"}), log: log}
}

// Tell reports the normal course.
func (b Board) Tell(pod *corev1.Pod, reason Reason, message string) {
	b.events.Event(pod, corev1.EventTypeNormal, string(reason), message)
	b.about(pod, reason).Info(message)
}

// Warn reports what someone should look at.
func (b Board) Warn(pod *corev1.Pod, reason Reason, message string) {
	b.events.Event(pod, corev1.EventTypeWarning, string(reason), message)
	b.about(pod, reason).Warn(message)
}

func (b Board) about(pod *corev1.Pod, reason Reason) logrus.FieldLogger {
	return b.log.WithField("pod", pod.Namespace+"/"+pod.Name).WithField("reason", reason)
}
