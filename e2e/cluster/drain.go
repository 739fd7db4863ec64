package cluster

import "testing"

// HoldDrain puts a pod on the node that no drain can evict until release is called.
func (c *Cluster) HoldDrain(t testing.TB, node string) (release func()) {
	t.Helper()
	namespace := c.Namespace(t)
	c.Apply(t, namespace, `
apiVersion: v1
kind: Pod
metadata: {name: holder, labels: {app: holder}}
spec:
  nodeName: `+node+`
  terminationGracePeriodSeconds: 1
  containers: [{name: sleep, image: `+Busybox+`, command: [sleep, "86400"]}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: holder}
spec: {minAvailable: 1, selector: {matchLabels: {app: holder}}}
`)
	c.Kubectl(t, "wait", "-n", namespace, "pod/holder", "--for=condition=Ready", "--timeout="+Patience.String())
	return func() { c.Kubectl(t, "delete", "-n", namespace, "poddisruptionbudget/holder") }
}
