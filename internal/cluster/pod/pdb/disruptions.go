package pdb

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	conditions "k8s.io/component-helpers/apps/poddisruptionbudget"
)

// maxDisrupted is the API server's own limit on status.disruptedPods.
const maxDisrupted = 2000

// ClosedError says that a PDB allows no disruption now, in the API server's words.
type ClosedError struct{ Reason string }

func (e ClosedError) Error() string { return e.Reason }

// Check returns a ClosedError unless the PDB allows a disruption, or has already counted this pod's.
func Check(pdb *PDB, pod string) error {
	if _, counted := pdb.Status.DisruptedPods[pod]; counted {
		return nil
	}
	return checkAfter(pdb, 0)
}

// checkAfter judges one more disruption, after some that the status does not show yet.
func checkAfter(pdb *PDB, used int32) error {
	switch status := pdb.Status; {
	case isStale(pdb) || len(status.DisruptedPods) > maxDisrupted:
		return ClosedError{fmt.Sprintf("The disruption budget %s is still being processed by the server.", pdb.Name)}
	case status.DisruptionsAllowed <= used:
		const format = "The disruption budget %s needs %d healthy pods and has %d currently"
		return ClosedError{fmt.Sprintf(format, pdb.Name, status.DesiredHealthy, status.CurrentHealthy)}
	default:
		return nil
	}
}

// markDisrupted changes the status as an eviction does. A second call for a pod only renews its entry.
func markDisrupted(pdb *PDB, pod string, now time.Time) {
	status := &pdb.Status
	if _, counted := status.DisruptedPods[pod]; !counted && status.DisruptionsAllowed > 0 {
		if status.DisruptionsAllowed--; status.DisruptionsAllowed == 0 {
			conditions.UpdateDisruptionAllowedCondition(pdb)
		}
	}
	if status.DisruptedPods == nil {
		status.DisruptedPods = map[string]metav1.Time{}
	}
	status.DisruptedPods[pod] = metav1.NewTime(now)
}

// Batch counts the allowed disruptions that a series of evictions would use, by PDB.
type Batch map[types.UID]int32

// Admit foresees whether the API server would evict the pod next, given the PDBs that select it.
func (b Batch) Admit(pod *corev1.Pod, selecting []*PDB) bool {
	switch {
	case len(selecting) == 0 || IsExempt(pod):
		return true
	case len(selecting) > 1:
		return false
	}
	pdb := selecting[0]
	if goesUncounted(pdb, pod) {
		return true
	}
	if checkAfter(pdb, b[pdb.UID]) != nil {
		return false
	}
	b[pdb.UID]++
	return true
}
