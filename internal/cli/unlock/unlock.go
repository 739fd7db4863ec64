// Package unlock gives up on a failed node.
package unlock

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/turn"
)

// Unlocked is the result of Unlock.
type Unlocked struct {
	Node string `json:"node"`
	// Changed is false for a node that had no place to free.
	Changed bool `json:"changed"`
	// Forced says that the holder was live.
	Forced bool `json:"forced"`
	// Cordoned says that the node is still unschedulable.
	Cordoned bool `json:"cordoned"`
}

// unlocking is one try, on one reading of the lock.
type unlocking struct {
	Unlocked
	force  bool
	now    time.Time
	holder lock.Holder
	holds  bool
}

// Unlock frees a node's place in the lock. Without force it refuses a node whose turn is alive.
// The Node is marked first, since a record that says "out" takes a place even without the lock.
func Unlock(ctx context.Context, client lease.Client, name string, force bool) (Unlocked, error) {
	state, _, err := client.Read(ctx)
	if err != nil {
		return Unlocked{}, err
	}
	u := unlocking{Unlocked: Unlocked{Node: name}, force: force, now: client.Clock.Now()}
	u.holder, u.holds = state.Holder(name)
	err = node.Update(ctx, client.API.CoreV1().Nodes(), name, u.mark)
	if err != nil && (!apierrors.IsNotFound(err) || !u.holds) {
		return Unlocked{}, err
	}
	if !u.holds {
		return u.Unlocked, nil
	}
	u.Changed = true
	return u.Unlocked, client.Update(ctx, func(state *lock.State) error {
		// A place that was taken since then belongs to a new turn.
		if holder, _ := state.Holder(name); holder.Since.Equal(u.holder.Since) {
			state.Release(name)
		}
		return nil
	})
}

func (u *unlocking) mark(n *corev1.Node) error {
	record, err := node.RecordOf(n)
	if err != nil {
		return fmt.Errorf("%w; `noderota status` says what to do", err)
	}
	isOut := node.SummarizeWith(n, record).NeedsSlot()
	life := u.signOfLife(n, record)
	if life != "" && !u.force {
		return fmt.Errorf("%s is not a failed node: %s; --force unlocks it, and another node may then go while it is out", u.Node, life)
	}
	u.Changed, u.Forced, u.Cordoned = isOut, life != "", n.Spec.Unschedulable
	if !isOut {
		return nil
	}
	return node.Apply(n, func(d *node.Draft) { d.Record.Unlocked = true })
}

func (u *unlocking) signOfLife(n *corev1.Node, record turn.Record) string {
	holds := u.holds && u.holder.UID == n.UID
	switch {
	case holds && u.holder.Trouble(u.now) != "":
		return ""
	case holds && u.holder.Kind == lock.Retire:
		return "`noderota drain` is emptying it"
	case record.Unlocked, record.Phase == turn.Failed:
		return ""
	case holds:
		return fmt.Sprintf("it is %s, and renewed the lock at %s", record.Phase, moment.Stamp(u.holder.Renewed))
	case record.Phase.IsOut():
		return fmt.Sprintf("it is %s, though it has no place in this lock", record.Phase)
	default:
		return ""
	}
}

// Lines is the result for people.
func (u Unlocked) Lines() []string {
	switch {
	case !u.Changed:
		return []string{u.Node + " has no place in the lock"}
	case u.Cordoned:
		return []string{"unlocked " + u.Node + "; it stays cordoned until its agent can give it back"}
	default:
		return []string{"unlocked " + u.Node}
	}
}
