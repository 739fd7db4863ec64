package charts

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/diff"

	"github.com/noderota/noderota/internal/prepull"
)

func TestBothPullersAndTheCommandMakeTheSamePod(t *testing.T) {
	t.Parallel()
	objects := render(t, `
image: {tag: "1"}
prepuller:
  enabled: true
  hook: {enabled: true, timeout: " 1H30m"}
  images: ["a:1", " b:1 ", "a:1"]
  pullSecrets: [{name: key}]
  tolerations: [{key: gpu, operator: Exists}]
  podAnnotations: {note: $(HOME)}
`)
	need := prepull.Need{Images: []string{"a:1", "b:1"}, PullSecrets: []string{"key"}, Tolerations: []corev1.Toleration{{Key: "gpu", Operator: "Exists"}}}
	want := prepull.Template(need, "noderota:1", "").Spec

	job := decode[batchv1.Job](t, objects, "Job/noderota-prepuller-hook")
	args := job.Spec.Template.Spec.Containers[0].Args
	if !slices.Contains(args, "--timeout=1h30m") || *job.Spec.ActiveDeadlineSeconds != 5430 {
		t.Errorf("the Job has %v and %d s", args[:3], *job.Spec.ActiveDeadlineSeconds)
	}
	var hook corev1.PodTemplateSpec
	if err := json.Unmarshal([]byte(strings.TrimPrefix(args[3], "--pod-template=")), &hook); err != nil {
		t.Fatal(err)
	}
	if !equality.Semantic.DeepEqual(hook.Spec, want) || hook.Annotations["note"] != "$$(HOME)" {
		t.Errorf("the hook's puller has %v and differs by\n%s", hook.Annotations, diff.Diff(want, hook.Spec))
	}

	want.PriorityClassName = "noderota-prepuller.ops"
	if got := decode[appsv1.DaemonSet](t, objects, "DaemonSet/noderota-prepuller").Spec.Template.Spec; !equality.Semantic.DeepEqual(got, want) {
		t.Errorf("the continuous puller differs by\n%s", diff.Diff(want, got))
	}
}

func TestAgentsGuardOnlyAPullerThatExists(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"{enabled: true, images: [a]}":               "majority",
		"{enabled: true, images: [a], quorum: 2}":    "2",
		"{enabled: true, images: [a], quorum: 80 %}": "80%",
		"{enabled: true, images: [a], quorum: 0}":    "",
		"{enabled: true, hook: {enabled: true}}":     "",
		"{hook: {enabled: true}, images: [a]}":       "",
	} {
		got := ""
		for _, arg := range agentContainer(t, render(t, "prepuller: "+values)).Args {
			if quorum, ok := strings.CutPrefix(arg, "--quorum=daemonset/ops/noderota-prepuller="); ok {
				got = quorum
			}
		}
		if got != want {
			t.Errorf("%s: the quorum is %q, want %q", values, got, want)
		}
	}
}

func TestWrongPullerValuesFailByName(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"prepuller: {images: ['Not An Image']}":                                    "prepuller.images",
		"prepuller: {hook: {timeout: 300}}":                                        "prepuller.hook.timeout",
		"prepuller: {quorum: most}":                                                "prepuller.quorum",
		"prepuller: {images: [a], hook: {enabled: true, timeout: 0s}}":             "prepuller.hook.timeout",
		"{prepuller: {images: [a], hook: {enabled: true}}, rbac: {create: false}}": "prepuller.hook.serviceAccountName",
	} {
		if _, err := helmTemplate(t, values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %s", values, err, want)
		}
	}
}
