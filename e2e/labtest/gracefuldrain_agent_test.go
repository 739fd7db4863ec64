package labtest

import (
	"testing"
	"time"

	"github.com/noderota/noderota/e2e/lab"
)

func TestOurDrainLosesNoDelayToAKilledReplica(t *testing.T) {
	t.Parallel()
	const delay = time.Second
	w := newLab(t, "a").newWebhookRig(delay)
	pods := w.createExposed("web", 4, lab.Deployment("web", 4))
	w.addNode("b")
	agents := w.startAgents()
	killed := w.startReplicas(2)[0]
	killed.kill()
	// The Service has not noticed, so every other call fails.
	w.service.add(killed.address)
	history := w.recordPods()

	agents.makeDue("a")
	for _, pod := range pods {
		history.expectHeld(&pod, delay)
	}
	agents.awaitRebooted("a")
}
