// Package history lists the nodes' last turns.
package history

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/noderota/noderota/internal/cli/status"
	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/support/phrase"
)

// Listing is the output of `history -o json`.
type Listing struct {
	// Turns are in the order in which they started.
	Turns    []Turn   `json:"turns"`
	Warnings []string `json:"warnings,omitempty"`
}

// Read lists the chosen Nodes once.
func Read(ctx context.Context, api kubernetes.Interface, choice status.Choice) ([]status.Sighting, error) {
	var filter kube.Filter
	if len(choice.Names) == 1 {
		filter = kube.Named(choice.Names[0])
	} else if choice.Selector != nil {
		filter.Labels = choice.Selector.String()
	}
	nodes, err := kube.List(ctx, api.CoreV1().Nodes(), filter, status.See)
	if err != nil {
		return nil, fmt.Errorf("listing the nodes: %w", err)
	}
	if len(choice.Names) > 0 {
		nodes = slices.DeleteFunc(nodes, func(s status.Sighting) bool { return !slices.Contains(choice.Names, s.Name) })
	}
	return nodes, CheckNames(choice.Names, nodes)
}

// CheckNames fails for a name that no Node has.
func CheckNames(names []string, nodes []status.Sighting) error {
	for _, name := range names {
		if !(status.Facts{Nodes: nodes}).Has(name) {
			return fmt.Errorf("there is no node %s", name)
		}
	}
	return nil
}

// List has the turns that ended after since, and those that have not ended.
func List(nodes []status.Sighting, since, now time.Time) Listing {
	l := Listing{Turns: []Turn{}, Warnings: damage(nodes)}
	for _, s := range nodes {
		l.Turns = append(l.Turns, After(TurnsOf(s, now), since)...)
	}
	slices.SortStableFunc(l.Turns, func(a, b Turn) int { return a.Started.Compare(b.Started) })
	return l
}

// After drops the turns that ended before a time.
func After(turns []Turn, since time.Time) []Turn {
	return slices.DeleteFunc(turns, func(t Turn) bool { return !t.Ended.IsZero() && t.Ended.Before(since) })
}

// damage names the first few histories that cannot be read, and counts the rest.
func damage(nodes []status.Sighting) (warnings []string) {
	const most = 5
	count := 0
	for _, s := range nodes {
		if s.HistoryError != "" {
			if count++; count <= most {
				warnings = append(warnings, phrase.Line(s.HistoryError)+"; it is skipped")
			}
		}
	}
	if count > most {
		warnings = append(warnings, "the history of "+phrase.Count(count-most, "other node")+" cannot be read either")
	}
	return warnings
}
