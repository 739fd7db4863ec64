package prepull

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

const (
	nameLabel      = "app.kubernetes.io/name"
	componentLabel = "app.kubernetes.io/component"

	idleVolume = "idle"
	idleFolder = "/noderota-prepull"
	idleCopy   = idleFolder + "/idle"
	// The pod runs as this user, whichever one an image names.
	idleUser int64 = 65532
)

// Template returns the puller's pod. It passes the restricted Pod Security level. The chart has the same one.
func Template(need Need, idleImage string, policy corev1.PullPolicy) corev1.PodTemplateSpec {
	install := container("install", idleImage, corev1.PullIfNotPresent, "/noderota-idle", "copy", idleCopy)
	install.VolumeMounts[0].ReadOnly = false
	spec := corev1.PodSpec{
		InitContainers:                []corev1.Container{install},
		Volumes:                       []corev1.Volume{{Name: idleVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
		NodeSelector:                  map[string]string{corev1.LabelOSStable: "linux"},
		Tolerations:                   need.Tolerations,
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		TerminationGracePeriodSeconds: new(int64(5)),
	}
	for i, image := range need.Images {
		spec.Containers = append(spec.Containers, container(fmt.Sprintf("image-%d", i+1), image, cmp.Or(policy, corev1.PullIfNotPresent), idleCopy))
	}
	for _, secret := range need.PullSecrets {
		spec.ImagePullSecrets = append(spec.ImagePullSecrets, corev1.LocalObjectReference{Name: secret})
	}
	if need.Affinity != nil {
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: need.Affinity.DeepCopy()}}
	}
	narrow(&spec, labels.SelectorFromValidatedSet(need.NodeSelector), nil)
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{nameLabel: "noderota", componentLabel: "prepull"}},
		Spec:       spec,
	}
}

func container(name, image string, policy corev1.PullPolicy, command ...string) corev1.Container {
	return corev1.Container{
		Name: name, Image: image, ImagePullPolicy: policy, Command: command,
		// The image's own folder may be closed to our user.
		WorkingDir:   "/",
		VolumeMounts: []corev1.VolumeMount{{Name: idleVolume, MountPath: idleFolder, ReadOnly: true}},
		// A quota may demand all four. The limits are for the container runtime's start, not for the idle program.
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1m"), corev1.ResourceMemory: resource.MustParse("4Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m"), corev1.ResourceMemory: resource.MustParse("32Mi")},
		},
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(idleUser), RunAsGroup: new(idleUser),
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
}

// narrow keeps the pod to the nodes that also match onto, and off the named ones.
func narrow(spec *corev1.PodSpec, onto labels.Selector, except []string) {
	added := termOf(onto, except)
	if isEmpty(added) {
		return
	}
	if spec.Affinity == nil {
		spec.Affinity = &corev1.Affinity{}
	}
	if spec.Affinity.NodeAffinity == nil {
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	required := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{added}}
		return
	}
	// Terms are alternatives, so each one must be narrowed. An empty one matches nothing, and stays so.
	for i, term := range required.NodeSelectorTerms {
		if !isEmpty(term) {
			required.NodeSelectorTerms[i] = corev1.NodeSelectorTerm{
				MatchExpressions: slices.Concat(term.MatchExpressions, added.MatchExpressions),
				MatchFields:      slices.Concat(term.MatchFields, added.MatchFields),
			}
		}
	}
}

func isEmpty(term corev1.NodeSelectorTerm) bool {
	return len(term.MatchExpressions)+len(term.MatchFields) == 0
}

func termOf(onto labels.Selector, except []string) (term corev1.NodeSelectorTerm) {
	if onto != nil {
		requirements, _ := onto.Requirements()
		for _, r := range requirements {
			term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: r.Key(), Operator: operatorOf(r.Operator()), Values: r.Values().List()})
		}
	}
	// The API takes one name in each of these.
	for _, node := range except {
		term.MatchFields = append(term.MatchFields, corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpNotIn, Values: []string{node}})
	}
	return term
}

func operatorOf(operator selection.Operator) corev1.NodeSelectorOperator {
	switch operator {
	case selection.NotEquals, selection.NotIn:
		return corev1.NodeSelectorOpNotIn
	case selection.Exists:
		return corev1.NodeSelectorOpExists
	case selection.DoesNotExist:
		return corev1.NodeSelectorOpDoesNotExist
	case selection.GreaterThan:
		return corev1.NodeSelectorOpGt
	case selection.LessThan:
		return corev1.NodeSelectorOpLt
	default:
		return corev1.NodeSelectorOpIn
	}
}
