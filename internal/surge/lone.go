package surge

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// SuitsLoneReplica reports whether --surge takes a pod of this Deployment that has not asked for it.
// It spares those that a second copy could harm or could not start beside.
func SuitsLoneReplica(deployment *appsv1.Deployment) bool {
	lone := deployment.Spec.Replicas == nil || *deployment.Spec.Replicas == 1
	claims := slices.ContainsFunc(deployment.Spec.Template.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
	return lone && !claims && deployment.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType
}
