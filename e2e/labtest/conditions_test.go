package labtest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/e2e/lab/fleet"
)

func TestNodeConditionsFollowATurnAndGiveWayToAnothersMaintenance(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b")
	r := l.installAgents(fleet.Options{Manifest: l.chartManifest("configuration: {nodeConditions: true}")})
	r.addAgents()
	setMaintenance := func(status string) {
		patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"MaintenanceInProgress","status":%q,"reason":"Firmware"}]}}`, status)
		_, err := r.Client.CoreV1().Nodes().Patch(r.ctx, "b", types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
		r.must(err)
	}
	setMaintenance("True")
	r.makeDue("b", "a")
	r.awaitRebooted("a")
	r.awaitExplained("b", "maintenance", "Firmware")
	r.expectUncordonedSoFar("b")
	setMaintenance("False")
	r.awaitRebooted("b")
	r.eventually("only Ready is left", func() bool { return len(r.getNode("a").Status.Conditions)+len(r.getNode("b").Status.Conditions) == 2 })

	var steps []string
	for _, n := range r.history() {
		var shown []string
		for _, condition := range n.Status.Conditions {
			shown = append(shown, string(condition.Type))
		}
		if slices.Sort(shown); n.Name == "a" {
			steps = slices.Compact(append(steps, strings.Join(shown, " ")))
		}
	}
	want := []string{"Ready", "MaintenancePlanned Ready", "DrainInProgress MaintenanceInProgress Ready", "Drained MaintenanceInProgress Ready", "MaintenanceInProgress Ready", "Ready"}
	if !slices.Equal(steps, want) {
		t.Errorf("the conditions went through %q", steps)
	}
}

func TestNodeConditionsWithoutTheRightCostOneWarning(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a").startAgents("--node-conditions")
	r.agent("a").SetHabits(fleet.Habits{Reaction: fleet.StaysDown})
	r.makeDue("a")
	r.awaitDown("a")
	if warnings := r.logged("a", "nodes/status"); len(warnings) != 1 {
		t.Errorf("got %q", warnings)
	}
	r.agent("a").PowerOn()
	r.awaitRebooted("a")
}
