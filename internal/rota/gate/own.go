package gate

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/support/phrase"
	"github.com/noderota/noderota/internal/turn"
)

func takesTurns(c Case) Verdict {
	switch {
	case c.Self.Barred == "":
		return open()
	case c.Self.Leaving:
		return closed(c.Self.Name, c.Self.Barred)
	default:
		return closed(c.Self.Name, c.Self.Barred).because(turn.CauseExcludeLabel)
	}
}

func calendarIsOpen(c Case) Verdict {
	days := c.Policy.Gates.Calendar
	if reason, isClosed := days.Closed(c.Now); isClosed {
		return closed("", reason).until(days.NextChange(c.Now))
	}
	return open().until(days.NextChange(c.Now))
}

func nodeIsReady(c Case) Verdict {
	if !c.Self.Ready && !c.Self.SeeksCure() && c.Purpose != Hold {
		return closed(c.Self.Name, "the node is not Ready, so its pods could not stop cleanly")
	}
	return open()
}

func noPodBlocks(c Case) Verdict {
	var end time.Time
	if timeout := c.Policy.Gates.BlockingPodTimeout; timeout > 0 {
		end = cmp.Or(c.Self.PodsBlockSince, c.Now).Add(timeout)
	}
	if len(c.Policy.Gates.BlockingPods) == 0 || moment.HasCome(end, c.Now) {
		return open()
	}
	pods, err := c.Pods()
	if err != nil {
		return unreadable("the node's pods", err)
	}
	var names []string
	for _, text := range c.Policy.Gates.BlockingPods {
		selector, err := labels.Parse(text)
		if err != nil {
			return unreadable("--blocking-pod-selector", err)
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
	reason := "--blocking-pod-selector matches pod " + phrase.List(names)
	if !end.IsZero() {
		reason += "; --blocking-pod-timeout ends the wait at " + moment.Stamp(end)
	}
	return closed(names[0], reason).until(end)
}
