package gate

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/noderota/noderota/internal/rota/policy/calendar"
	"github.com/noderota/noderota/internal/support/phrase"
	"github.com/noderota/noderota/internal/turn"
)

// Own runs the gates that need only this node. It lists the node's pods only if a selector could match them.
func Own(c Case, pods func() ([]*corev1.Pod, error)) Verdict {
	if c.Self.Barred != "" {
		return closed(ThisNode, turn.GateExcluded, c.Self.Name, c.Self.Barred)
	}
	if window := Window(c.Settings.Gates.Calendar, c.Now); !window.Open {
		return window
	}
	if !c.Self.Ready {
		return closed(ThisNode, turn.GateNodeHealth, c.Self.Name, "the node is not Ready, so its pods could not stop cleanly")
	}
	if len(c.Settings.Gates.BlockingPods) == 0 {
		return open()
	}
	onNode, err := pods()
	if err != nil {
		return Unreadable(turn.GateBlockingPod, "the node's pods", err)
	}
	return blockingPods(c.Settings.Gates.BlockingPods, onNode)
}

// Window is the calendar's gate.
func Window(days calendar.Calendar, now time.Time) Verdict {
	verdict := open()
	if reason, isClosed := days.Closed(now); isClosed {
		verdict = closed(ThisNode, turn.GateWindow, "", reason)
	}
	verdict.RecheckAt = days.NextChange(now)
	return verdict
}

func blockingPods(selectors []string, pods []*corev1.Pod) Verdict {
	var names []string
	for _, text := range selectors {
		selector, err := labels.Parse(text)
		if err != nil {
			return Unreadable(turn.GateBlockingPod, "--blocking-pod-selector", err)
		}
		for _, pod := range pods {
			phase := pod.Status.Phase
			ended := phase == corev1.PodSucceeded || phase == corev1.PodFailed || phase == corev1.PodUnknown
			if !ended && selector.Matches(labels.Set(pod.Labels)) {
				names = append(names, pod.Namespace+"/"+pod.Name)
			}
		}
	}
	if len(names) == 0 {
		return open()
	}
	slices.Sort(names)
	names = slices.Compact(names)
	return closed(ThisNode, turn.GateBlockingPod, names[0], fmt.Sprintf("--blocking-pod-selector matches pod %s", phrase.List(names)))
}
