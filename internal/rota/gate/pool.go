package gate

import (
	"slices"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/turn"
)

// mostAgentSearches bounds the requests where many due nodes have no agent. The next one is taken to have one.
const mostAgentSearches = 20

func policyIsValid(c Case) Verdict {
	if fault := c.Policy.Fault(); fault != "" {
		return closed(c.Policy.ConfigMap, fault)
	}
	return open()
}

func nobodyElseMaintains(c Case) Verdict {
	if c.Self.Maintenance != "" {
		return closed(c.Self.Name, "someone else has set the condition MaintenanceInProgress: "+c.Self.Maintenance)
	}
	return open()
}

// earlierPoolsAreDone names no node in its reason, which would then change with every turn.
func earlierPoolsAreDone(c Case) Verdict {
	after := c.Policy.After()
	if len(after) == 0 || c.Self.SeeksCure() {
		return open()
	}
	nodes, err := c.Nodes()
	if err != nil {
		return unreadable("the nodes", err)
	}
	for _, pool := range after {
		earlier := c
		earlier.Policy = c.Policy.In(pool)
		if !earlier.isRolling(nodes) {
			continue
		}
		reason, days := "pool "+pool+" goes first, and has not finished", earlier.Policy.Gates.Calendar
		if why, isClosed := days.Closed(c.Now); isClosed {
			reason += "; it is " + why
		}
		recheckAt := days.NextChange(c.Now)
		if due := c.Lock.AnswersDueAt(); due.After(c.Now) {
			recheckAt = moment.Sooner(recheckAt, due)
		}
		return closed(pool, reason).until(recheckAt)
	}
	return open()
}

// isRolling tells whether the case's pool has a node that is due, out or soaking.
func (c Case) isRolling(nodes []node.Summary) bool {
	var due []node.Summary
	for _, n := range nodes {
		isOut := c.Lock.IsOut(n)
		switch {
		case (!isOut && !c.IsDue(n)) || n.Name == c.Self.Name || !c.InPool(n):
		case isOut:
			return true
		case len(due) <= mostAgentSearches:
			due = append(due, n)
		}
	}
	return len(c.soaking(nodes)) > 0 || len(due) > mostAgentSearches || slices.ContainsFunc(due, func(n node.Summary) bool {
		agent, err := c.AgentOn(n.Site)
		return err != nil || agent.Runs
	})
}

// IsDue leaves out the nodes that would keep a roll from ever ending.
func (c Case) IsDue(n node.Summary) bool {
	return n.Phase == turn.Waiting && n.Ready && n.Barred == "" && n.Blocked.Gate != turn.GateRebootLoop &&
		c.Lock.Owns(n) && !c.Lock.IsAbsent(n.Name, c.Now)
}

// InPool tells whether a node goes by the case's rules.
func (c Case) InPool(n node.Summary) bool { return c.Policy.PoolOf(n.Labels) == c.Policy.Pool }
