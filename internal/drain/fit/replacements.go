package fit

import (
	"fmt"
	"slices"

	"github.com/noderota/noderota/internal/state/workload"
)

// replacing is a Source in the middle of drains.
type replacing struct {
	Source
	// had is how many pods each workload had before its drain.
	had map[workload.Ref]int
	// The pods of these namespaces are taken from one read of each. Reads by node would miss a pod at the moment that it is bound.
	namespaces []string
	on         map[string][]Pod
}

// WithReplacements also counts the pods that drains have evicted, and that their controllers have yet to make again.
func WithReplacements(source Source, moved []workload.Moved) Source {
	r := &replacing{Source: source, had: map[workload.Ref]int{}}
	for _, m := range moved {
		r.had[m.Ref()], r.namespaces = max(r.had[m.Ref()], m.Ready), append(r.namespaces, m.Namespace)
	}
	slices.Sort(r.namespaces)
	r.namespaces = slices.Compact(r.namespaces)
	return r
}

func (r *replacing) PodsOn(node string) ([]Pod, error) {
	pods, err := r.Source.PodsOn(node)
	if err != nil || len(r.namespaces) == 0 {
		return pods, err
	}
	if r.on == nil {
		if r.on, err = r.byNode(); err != nil {
			return nil, err
		}
	}
	others := slices.DeleteFunc(slices.Clone(pods), func(pod Pod) bool { return slices.Contains(r.namespaces, pod.Namespace) })
	return append(others, r.on[node]...), nil
}

func (r *replacing) byNode() (map[string][]Pod, error) {
	on := map[string][]Pod{}
	for _, namespace := range r.namespaces {
		pods, err := r.PodsIn(namespace)
		if err != nil {
			return nil, err
		}
		for _, pod := range slices.Concat(pods, r.missingAmong(pods)) {
			on[pod.Node] = append(on[pod.Node], pod)
		}
	}
	return on, nil
}

// missingAmong lets a pod that is leaving stand for its replacement. One that has gone is modelled on a sibling.
func (r *replacing) missingAmong(pods []Pod) (missing []Pod) {
	present := map[workload.Ref]int{}
	for _, pod := range pods {
		if !pod.Leaving {
			present[pod.workload]++
		}
	}
	for _, pod := range pods {
		if pod.Leaving && present[pod.workload] < r.had[pod.workload] {
			present[pod.workload]++
			pod.Leaving = false
			missing = append(missing, pod)
		}
	}
	for _, pod := range pods {
		for ; present[pod.workload] < r.had[pod.workload]; present[pod.workload]++ {
			missing = append(missing, Pod{Namespace: pod.Namespace, Name: fmt.Sprint(pod.Name, "+", len(missing)), Needs: pod.Needs})
		}
	}
	return missing
}
