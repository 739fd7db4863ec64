//go:build e2e

package clustertest

import (
	"fmt"
	"testing"
	"time"

	"github.com/noderota/noderota/e2e/cluster"
)

func TestNewBlackoutHoldsForTheNextTurnWithANodeDead(t *testing.T) {
	const values = "{configuration: {maxUnreadyNodes: 1}, pools: [{name: linux, selector: kubernetes.io/os=linux}]}"
	release := shared.Install(t, values)
	due, dead := shared.Nodes[0], shared.Nodes[2]
	agents := func() string {
		return shared.Kubectl(t, "get", "pods", "-n", cluster.ReleaseNamespace, "-l", cluster.AgentSelector, "-o",
			"jsonpath={.items[*].metadata.uid} {.items[*].metadata.deletionTimestamp} {.items[*].status.containerStatuses[*].restartCount}")
	}
	before := agents()
	// The cluster notices only after 40 s. A rollout of the agents would hang on this node from the start.
	shared.SwitchOff(t, dead)

	day := func(offset int) string { return time.Now().AddDate(0, 0, offset).Format(time.DateOnly) }
	release.Upgrade(t, values, fmt.Sprintf("--set=configuration.blackout=%s..%s", day(-2), day(2)))
	roll := shared.StartRoll(t, due)
	awaitRecord(t, due, "blackout")
	if shared.Node(t, due).Spec.Unschedulable || roll.Reboots(t, due) > 0 {
		t.Fatalf("%s took a turn in the blackout", due)
	}
	if after := agents(); after != before {
		t.Errorf("the agents' pods were %s and are %s", before, after)
	}

	t.Log("nothing but the blackout kept the node waiting")
	release.Upgrade(t, values)
	roll.Wait(t)
}
