package pdb

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
)

// Obstacle is how PDBs would hold a pod up over a whole drain.
type Obstacle int

const (
	// None means that the pod can go.
	None Obstacle = iota
	// Stale lasts until the PDB's controller has seen its latest change.
	Stale
	// TooFewHealthy lasts until more of the PDB's pods are ready.
	TooFewHealthy
	// Overlapping means that more than one PDB selects the pod. Waiting cures neither this nor those below.
	Overlapping
	// SyncFailed means that the controller cannot work the PDB out; SyncFailure says why.
	SyncFailed
	// NoneExpected means that the pods have no controller that tells how many to expect.
	NoneExpected
	// NeedsAll means that the PDB allows no disruption even when all its pods are ready.
	NeedsAll
	// NoReplacements means that the PDB would wait for pods that no other node can run.
	NoReplacements
)

// Departure is how a drain would move a pod.
type Departure struct {
	// Surged means that the replacement starts first.
	Surged        bool
	RunsElsewhere bool
	// Leaving is every pod that the drain removes, this one included.
	Leaving []*corev1.Pod
}

// Forecast judges a pod's departure against the PDBs that select it.
func Forecast(pod *corev1.Pod, selecting []*PDB, departure Departure) Obstacle {
	switch {
	case len(selecting) == 0 || IsExempt(pod):
		return None
	case len(selecting) > 1:
		return Overlapping
	}
	pdb, status := selecting[0], selecting[0].Status
	spare := int(status.ExpectedPods - status.DesiredHealthy)
	switch _, failed := SyncFailure(pdb); {
	case goesUncounted(pdb, pod):
		return None
	case failed:
		return SyncFailed
	case isStale(pdb):
		return Stale
	case departure.Surged && spare >= 0:
		return None
	case status.ExpectedPods == 0:
		return NoneExpected
	case spare <= 0:
		return NeedsAll
	case !departure.RunsElsewhere && countSelected(pdb, departure.Leaving) > spare:
		return NoReplacements
	case status.DisruptionsAllowed == 0:
		return TooFewHealthy
	default:
		return None
	}
}

// SyncFailure returns the message of a controller that cannot work the PDB out.
func SyncFailure(pdb *PDB) (message string, failed bool) {
	allowed := meta.FindStatusCondition(pdb.Status.Conditions, policyv1.DisruptionAllowedCondition)
	if allowed == nil || allowed.Reason != policyv1.SyncFailedReason {
		return "", false
	}
	return allowed.Message, true
}

func countSelected(pdb *PDB, pods []*corev1.Pod) (count int) {
	for _, pod := range pods {
		if selects(pdb, pod) {
			count++
		}
	}
	return count
}
