package gate

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/internal/drain/fit"
	"github.com/noderota/noderota/internal/state/workload"
	"github.com/noderota/noderota/internal/turn"
)

func (s *scene) Room() (*fit.Cluster, error) {
	return RoomOf(s.census, fit.NewListing(s.placed, nil)), nil
}

func (s *scene) Obstructs(turn.Obstacle) (bool, error) { return true, s.fault("obstacle") }

// fill gives each node room for four pods, and as many as the counts say. A fourth count is of those that wait for a node.
func (s *scene) fill(counts ...int) {
	for i, count := range counts {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "web", Controller: new(true)}}}}
		if i < len(s.nodes) {
			pod.Spec.NodeName, s.nodes[i].Allocatable = s.nodes[i].Name, corev1.ResourceList{corev1.ResourcePods: resource.MustParse("4")}
		}
		for range count {
			pod.Name = fmt.Sprint("web-", len(s.placed))
			s.placed = append(s.placed, fit.PodOf(pod))
		}
	}
}

func TestNodeWaitsForRoomOnlyWhereThatHelps(t *testing.T) {
	out := func(phase turn.Phase) func(*scene) {
		return func(s *scene) {
			s.nodes[1].Phase, s.nodes[1].Cordoned = phase, phase != turn.Cordoning
			s.holds("b", "")
		}
	}
	evicted := func(phase turn.Phase) func(*scene) {
		return func(s *scene) {
			out(phase)(s)
			s.nodes[1].Moving = []workload.Moved{{Kind: workload.StatefulSet, Namespace: "shop", Name: "web", Ready: 6}}
		}
	}
	cordoned := func(s *scene) { s.nodes[1].Cordoned, s.nodes[2].Cordoned = true, true }
	for name, c := range map[string]struct {
		pods   []int
		change func(*scene)
		waits  bool
	}{
		"all others are cordoned":          {[]int{1, 0, 0}, cordoned, true},
		"it has nothing to move":           {[]int{0, 1, 1}, cordoned, false},
		"there is room beside a turn":      {[]int{2, 0, 2}, out(turn.Rebooting), false},
		"evicted pods will need it":        {[]int{2, 0, 2}, evicted(turn.Rebooting), true},
		"only the node in a turn has room": {[]int{3, 0, 3}, out(turn.Rebooting), true},
		"that node's pods go first":        {[]int{2, 2, 1}, out(turn.Cordoning), true},
		"they need this empty node":        {[]int{0, 3, 3}, out(turn.Draining), true},
		"they fit without it":              {[]int{0, 1, 3}, out(turn.Draining), false},
		"pods that wait go first too":      {[]int{2, 0, 1, 2}, out(turn.Rebooting), true},
		"it is too full in any case":       {[]int{4, 0, 4, 2}, out(turn.Rebooting), false},
		"but some would run":               {[]int{4, 3, 3}, cordoned, true},
		"no node is away":                  {[]int{4, 4, 4}, func(*scene) {}, false},
		"--max-wait is over": {[]int{1, 0, 0}, func(s *scene) {
			cordoned(s)
			s.nodes[0].HeldSince.Room = noon.Add(-24 * time.Hour)
		}, false},
	} {
		s := newScene()
		s.fill(c.pods...)
		c.change(s)
		if verdict := Check(s.caseWith(t, "--concurrency=2 --canary-soak=0"), BeforeTurn); (verdict.Block().Gate == turn.GateRoom) != c.waits || verdict.IsOpen() == c.waits {
			t.Errorf("%s: %+v", name, verdict)
		}
	}
}

func TestObstacleHoldsItsNodeForADayAtMost(t *testing.T) {
	for _, name := range []turn.Gate{turn.GateLastPod, turn.GateStuckDrain} {
		for age, holds := range map[time.Duration]bool{23 * time.Hour: true, 24 * time.Hour: false} {
			s := newScene()
			s.nodes[0].Obstacle = turn.Obstacle{Block: turn.Block{Gate: name, Subject: "shop/web"}, Since: noon.Add(-age)}
			if verdict := Check(s.caseWith(t, "--max-wait=0"), BeforeQueue); (verdict.Block().Gate == name) != holds || (holds && verdict.RecheckAt != noon.Add(time.Hour)) {
				t.Errorf("%s after %s: %+v", name, age, verdict)
			}
		}
	}
}
