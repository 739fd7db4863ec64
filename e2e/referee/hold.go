package referee

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/e2e/poll"
)

const holdAnnotation = "noderota.io/hold"

// judgeHold checks promises 1 and 5 for a hold, and that only its release ends it. The change is an agent's.
func (r *Referee) judgeHold(w *watched, old *corev1.Node) {
	before, turn := TurnOf(old), TurnOf(w.node)
	_, asked := w.node.Annotations[holdAnnotation]
	switch {
	case turn.Phase == "held" && w.held == nil:
		held := w.node
		w.held = held
		r.running.Go(func() { r.judgeHeld(held) })
	case before.Phase == "held" && turn.Phase != "held" && asked:
		r.Fault("the hold of " + old.Name + " ended without a release")
	}
	if w.held != nil && old.Spec.Unschedulable && !w.node.Spec.Unschedulable && !lab.IsNodeReady(w.node) {
		r.Fault("promise 5: " + old.Name + " was uncordoned after its hold before it was Ready")
	}
}

// judgeHeld reads the lock and the pods. They count only if the node is still held after that.
func (r *Referee) judgeHeld(held *corev1.Node) {
	var s scene
	var after *corev1.Node
	drain := r.Drain
	drain.Forced = false
	err := poll.Until(r.ctx, func(ctx context.Context) (err error) {
		if s, err = r.sceneOf(ctx, held.Name, drain); err == nil {
			after, err = r.Client.CoreV1().Nodes().Get(ctx, held.Name, metav1.GetOptions{})
		}
		if apierrors.IsNotFound(err) {
			after, err = &corev1.Node{}, nil
		}
		return err
	})
	if err != nil {
		if r.ctx.Err() == nil {
			r.Fault(fmt.Sprintf("the hold of %s could not be judged: %v", held.Name, err))
		}
		return
	}
	if turn := TurnOf(after); turn.Phase == "held" && turn.Since == TurnOf(held).Since && !turn.Unlocked {
		s.node = held
		r.judgeDrained(s, drain, "held")
	}
}

func (r *Referee) judgeBlockedCordons() {
	if r.CordonBlocked == nil {
		return
	}
	var cordoned []string
	for name, w := range r.nodes {
		if TurnOf(w.node).CordonedBlocked && w.node.Spec.Unschedulable {
			cordoned = append(cordoned, name)
		}
	}
	if limit := r.CordonBlocked(len(r.nodes)); len(cordoned) > limit {
		slices.Sort(cordoned)
		r.Fault(fmt.Sprintf("%v are cordoned while they wait, and --cordon-blocked allows %d", cordoned, limit))
	}
}
