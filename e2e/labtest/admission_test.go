package labtest

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/noderota/noderota/e2e/lab/fleet"
)

// agentOfChart installs the chart with these values, and returns a client with the token of one node's agent.
func (l *testLab) agentOfChart(values, node string) kubernetes.Interface {
	l.t.Helper()
	installation, err := fleet.Install(l.ctx, l.Lab, l.chartManifest(values))
	l.must(err)
	config, err := installation.ConfigFor(l.ctx, node)
	l.must(err)
	return kubernetes.NewForConfigOrDie(config)
}

// expectRefusal wants no error if refusal is empty.
func (l *testLab) expectRefusal(action string, err error, refusal string) {
	l.t.Helper()
	if refusal == "" && err == nil || refusal != "" && apierrors.IsForbidden(err) && strings.Contains(err.Error(), refusal) {
		return
	}
	l.t.Errorf("%s: got %v, want %q", action, err, refusal)
}

func TestAgentMayWriteOnlyItsOwnConditionsInANodesStatus(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b")
	nodes := l.agentOfChart("configuration: {nodeConditions: true}", "a").CoreV1().Nodes()
	_, err := l.Client.CoreV1().Nodes().PatchStatus(l.ctx, "a", []byte(`{"status":{"addresses":[{"type":"Hostname","address":"a"}],
		"conditions":[{"type":"KernelDeadlock","status":"True"},{"type":"Drained","status":"True"}]}}`))
	l.must(err)
	patch := func(node string, kind types.PatchType, status string) error {
		_, err := nodes.Patch(l.ctx, node, kind, []byte(`{"status":`+status+`}`), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, "status")
		return err
	}
	const (
		ours = `{"conditions":[{"type":"MaintenancePlanned","status":"True"},{"type":"DrainInProgress","status":"True"},
			{"type":"Drained","status":"False"},{"type":"MaintenanceInProgress","status":"True"}]}`
		strategic = types.StrategicMergePatchType
		others    = "only the maintenance and drain conditions"
		rest      = "nothing in its Node's status but conditions"
	)
	l.eventually("the policy covers the status", func() bool {
		err := patch("b", strategic, ours)
		return err != nil && strings.Contains(err.Error(), "only its own Node")
	})
	for action, c := range map[string]struct {
		kind            types.PatchType
		status, refusal string
	}{
		"set its conditions":         {strategic, ours, ""},
		"remove one of them":         {strategic, `{"conditions":[{"type":"Drained","$patch":"delete"}]}`, ""},
		"change Ready":               {strategic, `{"conditions":[{"type":"Ready","status":"False"}]}`, others},
		"add another condition":      {strategic, `{"conditions":[{"type":"Other","status":"True"}]}`, others},
		"remove another's condition": {strategic, `{"conditions":[{"type":"KernelDeadlock","$patch":"delete"}]}`, others},
		"replace all conditions":     {types.MergePatchType, ours, others},
		"remove all conditions":      {types.MergePatchType, `{"conditions":null}`, others},
		"change the boot id":         {strategic, `{"nodeInfo":{"bootID":"other"}}`, rest},
		"add a field":                {strategic, `{"volumesInUse":["disk"]}`, rest},
		"remove a field":             {strategic, `{"addresses":null}`, rest},
	} {
		l.expectRefusal(action, patch("a", c.kind, c.status), c.refusal)
	}
	_, err = nodes.Patch(l.ctx, "a", types.MergePatchType, []byte(`{"spec":{"unschedulable":true}}`), metav1.PatchOptions{})
	l.expectRefusal("cordon its Node", err, "")
}
