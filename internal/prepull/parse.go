package prepull

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"
)

// imageName is [HOST/]PATH[:TAG][@DIGEST]. It only catches typos; the kubelet decides what is valid.
var imageName = regexp.MustCompile(`^([A-Za-z0-9.:\[\]-]+/)?[a-z0-9][a-z0-9._/-]*(:\w[\w.-]{0,127})?(@[\w+.-]+:[0-9a-fA-F]{32,})?$`)

// ParseImage checks an image's name.
func ParseImage(text string) (string, error) {
	image := strings.TrimSpace(text)
	if !imageName.MatchString(image) || strings.Contains(image, "//") {
		return "", fmt.Errorf("%q is not an image name: want [HOST/]PATH[:TAG][@DIGEST], with the path in lower case", text)
	}
	return image, nil
}

// parseToleration takes KEY[=VALUE][:EFFECT], as `kubectl taint` writes a taint, or "all".
func parseToleration(text string) (corev1.Toleration, error) {
	toleration := corev1.Toleration{Operator: corev1.TolerationOpExists}
	if text = strings.TrimSpace(text); strings.EqualFold(text, "all") {
		return toleration, nil
	}
	pair, effect, hasEffect := strings.Cut(text, ":")
	var hasValue bool
	if toleration.Key, toleration.Value, hasValue = strings.Cut(pair, "="); hasValue {
		toleration.Operator = corev1.TolerationOpEqual
	}
	for _, known := range []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute} {
		if strings.EqualFold(effect, string(known)) {
			toleration.Effect = known
		}
	}
	if len(validation.IsQualifiedName(toleration.Key)) > 0 || len(validation.IsValidLabelValue(toleration.Value)) > 0 || hasEffect != (toleration.Effect != "") {
		return corev1.Toleration{}, fmt.Errorf("%q is not KEY[=VALUE][:EFFECT] or all", text)
	}
	return toleration, nil
}

// parsePullPolicy takes IfNotPresent or Always, in any case.
func parsePullPolicy(text string) (corev1.PullPolicy, error) {
	for _, policy := range []corev1.PullPolicy{corev1.PullIfNotPresent, corev1.PullAlways} {
		if strings.EqualFold(strings.TrimSpace(text), string(policy)) {
			return policy, nil
		}
	}
	return "", fmt.Errorf("%q is not IfNotPresent or Always", text)
}

// parseTemplate takes a whole puller pod, in YAML or JSON.
func parseTemplate(text string) (*corev1.PodTemplateSpec, error) {
	template := &corev1.PodTemplateSpec{}
	if err := yaml.UnmarshalStrict([]byte(text), template); err != nil {
		return nil, err
	}
	if len(template.Spec.Containers) == 0 {
		return nil, errors.New("has no containers")
	}
	return template, nil
}
