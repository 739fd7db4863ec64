// Package pause stops new turns, and lets them go on.
package pause

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/noderota/noderota/internal/cli/progress"
	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/support/phrase"
	"github.com/noderota/noderota/internal/turn"
)

// longestReason leaves room in the Events that quote it.
const longestReason = 500

// ParseReason makes a pause's reason one line.
func ParseReason(text string) (string, error) {
	reason := strings.Join(strings.Fields(progress.Clean(text)), " ")
	if reason == "" {
		return "", errors.New("it is required, so that others know why nothing reboots")
	}
	if utf8.RuneCountInString(reason) > longestReason {
		return "", fmt.Errorf("it is longer than %d characters", longestReason)
	}
	return reason, nil
}

// Paused is the result of Pause.
type Paused struct {
	Pause lock.Pause `json:"pause"`
	// Replaced is the pause that there was before.
	Replaced lock.Pause `json:"replaced,omitzero"`
	// RollingBack and Continuing name the nodes that were in a turn, before and after their reboot.
	RollingBack []string `json:"rollingBack,omitempty"`
	Continuing  []string `json:"continuing,omitempty"`
}

// Pause stops new turns, for length or else until Resume.
func Pause(ctx context.Context, client lease.Client, reason string, length time.Duration) (Paused, error) {
	now := client.Clock.Now().UTC().Truncate(time.Millisecond)
	result := Paused{Pause: lock.Pause{By: kube.Who(ctx, client.API), Reason: reason, Since: now}}
	if length > 0 {
		result.Pause.Until = now.Add(length)
	}
	// Only for the message, so a user who may not list nodes can still pause.
	inTurn, _ := client.NodesInTurn(ctx)
	for _, n := range inTurn {
		switch record, _ := node.RecordOf(n); record.Phase {
		case turn.Cordoning, turn.Draining:
			result.RollingBack = append(result.RollingBack, n.Name)
		case turn.Rebooting, turn.Recovering:
			result.Continuing = append(result.Continuing, n.Name)
		}
	}
	err := client.Update(ctx, func(state *lock.State) error {
		result.Replaced, result.Pause.Since = lock.Pause{}, now
		if state.Pause.ActiveAt(now) {
			// A new reason must not reset the alert on a long pause.
			result.Replaced, result.Pause.Since = state.Pause, state.Pause.Since
		}
		state.Pause = result.Pause
		return nil
	})
	return result, err
}

// Lines is the result for people.
func (p Paused) Lines() []string {
	end := "`noderota resume`"
	if !p.Pause.Until.IsZero() {
		end = moment.Stamp(p.Pause.Until)
	}
	lines := []string{"paused until " + end + ": " + p.Pause.Reason}
	if !p.Replaced.Since.IsZero() {
		lines = append(lines, fmt.Sprintf("this replaces the pause by %s: %s", p.Replaced.By, p.Replaced.Reason))
	}
	if len(p.RollingBack) > 0 {
		lines = append(lines, phrase.List(p.RollingBack)+" will be given back, unless the reboot has just been asked for")
	}
	if len(p.Continuing) > 0 {
		lines = append(lines, phrase.List(p.Continuing)+" will finish the reboot that has begun")
	}
	return lines
}

// Resumed is the result of Resume.
type Resumed struct {
	// Ended is zero if there was no pause.
	Ended lock.Pause `json:"ended,omitzero"`
}

// Resume ends the pause, if there is one.
func Resume(ctx context.Context, client lease.Client) (result Resumed, err error) {
	err = client.Update(ctx, func(state *lock.State) error {
		if result = (Resumed{}); state.Pause.ActiveAt(client.Clock.Now()) {
			result.Ended = state.Pause
		}
		state.Pause = lock.Pause{}
		return nil
	})
	return result, err
}

// Lines is the result for people.
func (r Resumed) Lines() []string {
	if r.Ended.Since.IsZero() {
		return []string{"the roll was not paused"}
	}
	return []string{fmt.Sprintf("resumed; the pause was by %s: %s", r.Ended.By, r.Ended.Reason)}
}
