package drain

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	kubectldrain "k8s.io/kubectl/pkg/drain"

	"github.com/noderota/noderota/internal/drain/surge"
	"github.com/noderota/noderota/internal/state/isolation"
	"github.com/noderota/noderota/internal/state/policy"
	"github.com/noderota/noderota/internal/state/workload"
)

// Choose returns those of the pods that a drain removes, by kubectl's rules. It sends no request.
func Choose(pods []*corev1.Pod, settings policy.Drain) ([]*corev1.Pod, error) {
	selector, err := labels.Parse(settings.PodSelector)
	if err != nil {
		return nil, fmt.Errorf("--drain-pod-selector: %w", err)
	}
	chosen := make(sets.Set[types.NamespacedName], len(pods))
	// kubectl asks this filter last, and only about the pods that its own would remove.
	choose := func(pod corev1.Pod) kubectldrain.PodDeleteStatus {
		// A pod that is on its way out may have lost the very labels that chose it.
		if selector.Matches(labels.Set(pod.Labels)) || isUnderWay(&pod) {
			chosen.Insert(nameOf(&pod))
		}
		return kubectldrain.MakePodDeleteStatusOkay()
	}
	helper := kubectldrain.Helper{
		Client: offlineClient{pods: pods}, Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true,
		SkipWaitForDeleteTimeoutSeconds: settings.SkipWaitForDeleteTimeout,
		AdditionalFilters:               []kubectldrain.PodFilter{choose},
	}
	if _, failures := helper.GetPodsForDeletion(""); len(failures) > 0 {
		return nil, errors.Join(failures...)
	}
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !chosen.Has(nameOf(pod)) || isRemnant(pod) }), nil
}

// isRemnant reports a pod that only a finalizer keeps. It runs nothing, and a reboot takes nothing from it.
func isRemnant(pod *corev1.Pod) bool {
	return workload.IsFinished(pod) && pod.DeletionTimestamp != nil && len(pod.Finalizers) > 0
}

func nameOf(pod *corev1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}

func isUnderWay(pod *corev1.Pod) bool { return isIsolated(pod) || surge.IsReleased(pod) }

func isIsolated(pod *corev1.Pod) bool {
	_, isolated := isolation.Deadline(pod)
	return isolated
}
