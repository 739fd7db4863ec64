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
	// Changed is false for a node that had nothing to free.
	Changed bool `json:"changed"`
	// Forced says that the holder was live.
	Forced bool `json:"forced"`
	// Cordoned says that the node is still unschedulable.
	Cordoned bool `json:"cordoned"`
	// Forgotten says that it was on probation or lost, and no longer is.
	Forgotten bool `json:"forgotten"`
}

// unlocking is one try, on one reading of the lock.
type unlocking struct {
	Unlocked
	force  bool
	state  lock.State
	now    time.Time
	holder lock.Holder
	holds  bool
}

// Unlock frees a node's lock slot, ends its probation, and forgets that it was lost. Without force it refuses a node whose turn is alive.
// The Node is marked first, since a record that says "out" takes a slot even without the lock.
func Unlock(ctx context.Context, client lease.Client, name string, force bool) (Unlocked, error) {
	state, _, err := client.Read(ctx)
	if err != nil {
		return Unlocked{}, err
	}
	u := unlocking{Unlocked: Unlocked{Node: name}, force: force, state: state, now: client.Clock.Now()}
	u.holder, u.holds = state.Holder(name)
	err = node.Update(ctx, client.API.CoreV1().Nodes(), name, u.mark)
	known := new(state.Clone()).Forget(name)
	if err != nil && (!apierrors.IsNotFound(err) || (!u.holds && !known)) {
		return Unlocked{}, err
	}
	if !u.holds && !known {
		return u.Unlocked, nil
	}
	u.Changed, u.Forgotten = true, u.Forgotten || known
	return u.Unlocked, client.Update(ctx, func(state *lock.State) error {
		// A slot that was taken since then belongs to a new turn.
		if holder, _ := state.Holder(name); u.holds && holder.Since.Equal(u.holder.Since) {
			state.Release(name)
		}
		state.Forget(name)
		return nil
	})
}

func (u *unlocking) mark(n *corev1.Node) error {
	record, err := node.RecordOf(n)
	if err != nil {
		return fmt.Errorf("%w; `noderota status` says what to do", err)
	}
	summary := node.Summarize(n)
	if !u.state.Owns(summary) {
		return fmt.Errorf("%s belongs to the install with lock %s; check --lock-namespace and --lock-name", u.Node, summary.Lock)
	}
	isOut := summary.NeedsSlot() && record.Phase.IsOut()
	u.Forgotten = summary.Health.OnProbation() || summary.Health.Fault != ""
	life := u.signOfLife(n, record)
	if life != "" && !u.force {
		return fmt.Errorf("%s is not a failed node: %s; --force unlocks it, and another node may then go while it is out", u.Node, life)
	}
	u.Changed, u.Forced, u.Cordoned = isOut || u.Forgotten, life != "", n.Spec.Unschedulable
	if !u.Changed {
		return nil
	}
	return node.Apply(n, func(d *node.Draft) { d.Record, d.Notes = turn.Unlock(d.Record, d.Notes) })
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
	case u.Forgotten && !u.Cordoned:
		return []string{"unlocked " + u.Node + "; it no longer counts as on probation or lost"}
	case u.Cordoned:
		return []string{"unlocked " + u.Node + "; it stays cordoned until its agent can give it back"}
	default:
		return []string{"unlocked " + u.Node}
	}
}
