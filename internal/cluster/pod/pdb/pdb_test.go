package pdb

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var web = map[string]string{"app": "web"}

func podIn(phase corev1.PodPhase, ready corev1.ConditionStatus) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-1", Labels: web},
		Status:     corev1.PodStatus{Phase: phase, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}},
	}
}

var ready, unready = podIn(corev1.PodRunning, "True"), podIn(corev1.PodRunning, "False")

// needs returns a PDB with the status that its controller would write.
func needs(desired, healthy, expected int32, changes ...func(*PDB)) *PDB {
	pdb := &PDB{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: web}},
		Status: policyv1.PodDisruptionBudgetStatus{
			DesiredHealthy: desired, CurrentHealthy: healthy, ExpectedPods: expected, DisruptionsAllowed: max(0, healthy-desired),
		},
	}
	for _, change := range changes {
		change(pdb)
	}
	return pdb
}

func stale(pdb *PDB)       { pdb.Generation++ }
func alwaysAllow(pdb *PDB) { pdb.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow) }

func syncFailed(pdb *PDB) {
	pdb.Status.Conditions = []metav1.Condition{{Type: policyv1.DisruptionAllowedCondition, Reason: policyv1.SyncFailedReason}}
}

// disrupted enters the pods web-1 to web-count.
func disrupted(count int) func(*PDB) {
	return func(pdb *PDB) {
		pdb.Status.DisruptedPods = map[string]metav1.Time{}
		for i := range count {
			pdb.Status.DisruptedPods[fmt.Sprint("web-", i+1)] = metav1.Time{}
		}
	}
}

func TestWhichPDBsSelectAPod(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*PDB)
		want   string
	}{
		"one with its labels":            {func(*PDB) {}, "shop/web"},
		"one with an empty selector":     {func(p *PDB) { p.Spec.Selector.MatchLabels = nil }, "shop/web"},
		"not one without a selector":     {func(p *PDB) { p.Spec.Selector = nil }, ""},
		"not one with other labels":      {func(p *PDB) { p.Spec.Selector.MatchLabels = map[string]string{"app": "db"} }, ""},
		"not one with a broken selector": {func(p *PDB) { p.Spec.Selector.MatchExpressions = []metav1.LabelSelectorRequirement{{}} }, ""},
		"not one in another namespace":   {func(p *PDB) { p.Namespace = "other" }, ""},
	} {
		if got := Names(Selecting(ready, []*PDB{needs(1, 1, 1, c.change)})); got != c.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestHowManyOfThreeEvictionsAreAdmitted(t *testing.T) {
	terminating := ready.DeepCopy()
	terminating.DeletionTimestamp = &metav1.Time{}
	closed, two := []*PDB{needs(3, 2, 3)}, []*PDB{needs(1, 5, 5), needs(1, 5, 5)}
	for name, c := range map[string]struct {
		pod  *corev1.Pod
		pdbs []*PDB
		want int
	}{
		"all without a PDB":                        {ready, nil, 3},
		"as many as are allowed":                   {ready, []*PDB{needs(3, 5, 5)}, 2},
		"none when none is allowed":                {ready, closed, 0},
		"none while the status is stale":           {ready, []*PDB{needs(1, 5, 5, stale)}, 0},
		"none past 2000 disrupted pods":            {ready, []*PDB{needs(1, 5, 5, disrupted(2001))}, 0},
		"none under two PDBs":                      {ready, two, 0},
		"pending pods, even under two PDBs":        {podIn(corev1.PodPending, "False"), two, 3},
		"succeeded pods":                           {podIn(corev1.PodSucceeded, "False"), closed, 3},
		"failed pods":                              {podIn(corev1.PodFailed, "False"), closed, 3},
		"terminating pods":                         {terminating, closed, 3},
		"unready pods while enough are healthy":    {unready, []*PDB{needs(2, 2, 5)}, 3},
		"no unready pod while too few are healthy": {unready, closed, 0},
		"unready pods under AlwaysAllow":           {unready, []*PDB{needs(3, 2, 5, alwaysAllow, stale)}, 3},
		"no ready pod for AlwaysAllow's sake":      {ready, []*PDB{needs(3, 2, 5, alwaysAllow)}, 0},
		"unready pods count where none is desired": {unready, []*PDB{needs(0, 1, 4)}, 1},
	} {
		batch, got := Batch{}, 0
		for range 3 {
			if batch.Admit(c.pod, c.pdbs) {
				got++
			}
		}
		if got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestCheckRefusesInTheAPIServersWords(t *testing.T) {
	for name, c := range map[string]struct {
		pdb  *PDB
		want string
	}{
		"open":                       {needs(1, 2, 2), "<nil>"},
		"closed":                     {needs(3, 2, 3), "The disruption budget web needs 3 healthy pods and has 2 currently"},
		"stale":                      {needs(1, 2, 2, stale), "The disruption budget web is still being processed by the server."},
		"the pod is counted already": {needs(3, 2, 3, stale, disrupted(1)), "<nil>"},
	} {
		if got := fmt.Sprint(Check(c.pdb, "web-1")); got != c.want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestEachPodUsesOneAllowedDisruption(t *testing.T) {
	pdb, now := needs(1, 3, 3), time.Now()
	var left []int32
	for pod := range strings.FieldsSeq("a a b c") {
		now = now.Add(time.Minute)
		markDisrupted(pdb, pod, now)
		left = append(left, pdb.Status.DisruptionsAllowed)
		if entry := pdb.Status.DisruptedPods[pod]; !entry.Time.Equal(now) {
			t.Errorf("the entry of %s is from %v", pod, entry)
		}
	}
	if !slices.Equal(left, []int32{1, 1, 0, 0}) || !meta.IsStatusConditionFalse(pdb.Status.Conditions, policyv1.DisruptionAllowedCondition) {
		t.Errorf("allowed %v, with conditions %v", left, pdb.Status.Conditions)
	}
}

func TestForecastOfADrain(t *testing.T) {
	moves, surged := Departure{RunsElsewhere: true}, Departure{RunsElsewhere: true, Surged: true}
	stranded := Departure{Leaving: []*corev1.Pod{ready, ready, {}}}
	for name, c := range map[string]struct {
		pod       *corev1.Pod
		pdbs      []*PDB
		departure Departure
		want      Obstacle
	}{
		"no PDB":                            {ready, nil, moves, None},
		"a pod to spare":                    {ready, []*PDB{needs(2, 3, 3)}, moves, None},
		"the spare pod is down":             {ready, []*PDB{needs(2, 2, 3)}, moves, TooFewHealthy},
		"this is the pod that is down":      {unready, []*PDB{needs(2, 2, 3)}, moves, None},
		"a pending pod":                     {podIn(corev1.PodPending, "False"), []*PDB{needs(1, 0, 1)}, moves, None},
		"two PDBs, even with surge":         {ready, []*PDB{needs(1, 3, 3), needs(1, 3, 3)}, surged, Overlapping},
		"a stale status":                    {ready, []*PDB{needs(2, 3, 3, stale)}, moves, Stale},
		"a failed sync, also when stale":    {ready, []*PDB{needs(2, 3, 3, stale, syncFailed)}, moves, SyncFailed},
		"no expected pods":                  {ready, []*PDB{needs(0, 1, 0)}, moves, NoneExpected},
		"every pod is needed":               {ready, []*PDB{needs(1, 1, 1)}, moves, NeedsAll},
		"surge makes a pod to spare":        {ready, []*PDB{needs(1, 1, 1)}, surged, None},
		"surge cannot make two":             {ready, []*PDB{needs(2, 1, 1)}, surged, NeedsAll},
		"more stranded pods than are spare": {ready, []*PDB{needs(2, 3, 3)}, stranded, NoReplacements},
		"as many stranded as are spare":     {ready, []*PDB{needs(1, 3, 3)}, stranded, None},
	} {
		if got := Forecast(c.pod, c.pdbs, c.departure); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
