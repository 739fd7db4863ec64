package hold

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/noderota/noderota/internal/cluster/pod/isolation"
	"github.com/noderota/noderota/internal/drain/surge"
	"github.com/noderota/noderota/internal/gracefuldrain/coverage"
)

// relabeling takes as few labels off a pod as it can, and none that a NetworkPolicy depends on.
type relabeling struct {
	before, after labels.Set
	policies      []coverage.PolicySelector
}

// labelsToRemove takes the pod out of the Services that a load balancer sends to, or else fails.
// Where it can, it also takes it out of its other Services and of the selectors in also.
func labelsToRemove(podLabels labels.Set, services []coverage.Service, also []labels.Selector, policies []coverage.PolicySelector) (labels.Set, error) {
	r := relabeling{before: podLabels, after: labels.Merge(podLabels, labels.Set{isolation.Label: "true"}), policies: policies}
	// Its surge is over, and must not be undone.
	delete(r.after, surge.ReleasedLabel)
	if policy, affected := r.affectedPolicy(r.after); affected {
		return nil, fmt.Errorf("NetworkPolicy %s depends on a noderota.io/ label", policy.Policy)
	}
	exposed := slices.ContainsFunc(services, func(s coverage.Service) bool { return s.Exposed })
	for _, service := range services {
		// A pod that asks for a delay has not said which Service matters.
		if obstacle, left := r.leave(service.Selector); !left && (service.Exposed || !exposed) {
			return nil, fmt.Errorf("leaving Service %s would change whether NetworkPolicy %s selects it", service.Name.Name, obstacle.Policy)
		}
	}
	for _, selector := range also {
		r.leave(selector)
	}
	removed := maps.Clone(podLabels)
	maps.DeleteFunc(removed, func(key, _ string) bool { return r.after.Has(key) })
	return removed, nil
}

func (r *relabeling) leave(selector labels.Selector) (obstacle coverage.PolicySelector, left bool) {
	if !selector.Matches(r.after) {
		return obstacle, true
	}
	for _, key := range slices.Sorted(maps.Keys(r.after)) {
		without := maps.Clone(r.after)
		delete(without, key)
		if key == isolation.Label || selector.Matches(without) {
			continue
		}
		var affected bool
		if obstacle, affected = r.affectedPolicy(without); !affected {
			r.after = without
			return obstacle, true
		}
	}
	return obstacle, false
}

func (r *relabeling) affectedPolicy(changed labels.Set) (coverage.PolicySelector, bool) {
	for _, policy := range r.policies {
		if policy.Pods.Matches(r.before) != policy.Pods.Matches(changed) {
			return policy, true
		}
	}
	return coverage.PolicySelector{}, false
}
