package rota

import (
	"fmt"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/gate"
)

// Reader fills in the findings.
type Reader interface {
	Nodes() ([]node.Summary, error)
	// FetchNode asks the API server. For a deleted Node it gives only the name.
	FetchNode(name string) (node.Summary, error)
	CheckGates() gate.Verdict
	CheckOther(node.Summary) gate.Verdict
}

// Decide asks Next until it has all the findings that it wants.
func Decide(f Facts, reader Reader) (Step, error) {
	for {
		switch step := Next(f); step.Action {
		case ReadNodes:
			f.HasNodes = true
			if f.Nodes, f.NodesErr = reader.Nodes(); f.NodesErr != nil && !f.Contends {
				return Step{}, fmt.Errorf("reading the nodes: %w", f.NodesErr)
			}
		case FetchNode:
			fetched, err := reader.FetchNode(step.Node)
			if err != nil {
				return Step{}, fmt.Errorf("reading Node %s: %w", step.Node, err)
			}
			f.Fetched = append(f.Fetched, fetched)
		case CheckGates:
			f.Gates = new(reader.CheckGates())
		case CheckOther:
			f.Checked = append(f.Checked, Checked{step.Other, reader.CheckOther(step.Other)})
		default:
			return step, nil
		}
	}
}
