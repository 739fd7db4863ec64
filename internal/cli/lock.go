package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/noderota/noderota/internal/cluster/lease"
)

var errOtherLock = errors.New("the agents keep their lock")

// checkLock refuses a lock that no agent uses while agents use another: a pause there would stop nothing.
// Where there are no agents at all, any lock will do.
func checkLock(ctx context.Context, client lease.Client) (used bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	used, elsewhere, err := lease.FindAgents(ctx, client)
	if len(elsewhere) == 0 {
		return used, err
	}
	var wrong, locks []string
	if !slices.ContainsFunc(elsewhere, func(l lease.Location) bool { return l.Name == client.Where.Name }) {
		wrong = append(wrong, "--lock-name")
	}
	if len(wrong) == 0 || !slices.ContainsFunc(elsewhere, func(l lease.Location) bool { return l.Namespace == client.Where.Namespace }) {
		wrong = append(wrong, "--lock-namespace")
	}
	for _, other := range elsewhere {
		locks = append(locks, other.String())
	}
	return false, usageError(fmt.Errorf("%s: %w in %s, not in %s", strings.Join(wrong, " and "), errOtherLock, strings.Join(locks, " and "), client.Where))
}
