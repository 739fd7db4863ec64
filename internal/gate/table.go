package gate

import (
	"github.com/noderota/noderota/internal/demand"
	"github.com/noderota/noderota/internal/turn"
)

// table is every gate, in the order in which they are checked: those that cost nothing come first.
// The agent, `drain`, `status` and `plan` all go through it. docs/reference/gates.md has a row for each name.
var table = []Gate{
	{
		Name: turn.GatePause, Scope: Everyone, Applies: demand.Reboot | demand.Maintenance | demand.Retirement, When: BeforeTurn | DuringTurn,
		Check: isNotPaused, Advice: pauseAdvice,
	},
	{
		Name: turn.GatePolicy, Scope: Everyone, Applies: demand.Reboot | demand.Maintenance | demand.Retirement, When: BeforeTurn | DuringTurn,
		Check: policyIsValid, Advice: always("correct the ConfigMap; `noderota plan --policy-file FILE --validate` checks a policy"),
	},
	{
		Name: turn.GateExcluded, Scope: ThisNode, Applies: demand.Reboot | demand.Maintenance, When: BeforeQueue,
		Check: takesTurns, Advice: excludedAdvice,
	},
	{
		Name: turn.GateSkip, Scope: ThisNode, Applies: demand.Reboot | demand.Maintenance, When: BeforeQueue | DuringTurn,
		Check: isNotSkipped, Advice: skipAdvice,
	},
	{
		Name: turn.GateMaintenance, Scope: ThisNode, Applies: demand.Reboot | demand.Maintenance, When: BeforeQueue,
		Check: nobodyElseMaintains, Advice: always("let that maintenance end, or have its owner clear the sign"),
	},
	{
		Name: turn.GateSentinel, Scope: ThisNode, Applies: demand.Reboot, When: BeforeQueue,
		Check: sentinelAnswers, Advice: always("run the sentinel's command on the host, and fix what it reports"),
	},
	{
		Name: turn.GateRebootMethod, Scope: ThisNode, Applies: demand.Reboot, When: BeforeQueue,
		Check: hostCanReboot, Advice: always("set --reboot-method or --reboot-command to suit the host"),
	},
	{
		Name: turn.GateWindow, Scope: Everyone, Applies: demand.Reboot | demand.Maintenance, When: BeforeQueue | DuringTurn, Routine: true,
		Check: calendarIsOpen,
	},
	{
		Name: turn.GateNodeHealth, Scope: ThisNode, Applies: demand.Reboot | demand.Maintenance, When: BeforeQueue,
		Check: nodeIsReady, Advice: nodeHealthAdvice,
	},
	{
		Name: turn.GateBlockingPod, Scope: ThisNode, Applies: demand.Reboot | demand.Maintenance | demand.Retirement, When: BeforeQueue,
		Check: noPodBlocks, Advice: always("let the pod end, or move it"),
	},
	{
		Name: turn.GateWish, Scope: ThisNode, Applies: demand.Reboot | demand.Maintenance | demand.Retirement, When: BeforeQueue | AfterCordon, Routine: true,
		Check: knownWishesAreOver, Advice: always("let the pod end, or remove its annotation; `noderota reboot --now` passes it"),
	},
	{
		Name: turn.GateLastPod, Scope: ThisNode, Applies: demand.Reboot | demand.Maintenance, When: BeforeQueue,
		Check: lastPodIsCovered, Advice: always("get another pod of that workload ready, or restart it once it is mended; deleting the pod ends the wait too"),
	},
	{
		Name: turn.GateStuckDrain, Scope: ThisNode, Applies: demand.Reboot | demand.Maintenance, When: BeforeQueue, Routine: true,
		Check: drainCouldEnd, Advice: always("have the pod's team mend what is named here; `noderota reboot --now` tries again at once"),
	},
	{
		Name: turn.GateHostBusy, Scope: ThisNode, Applies: demand.Reboot | demand.Maintenance, When: BeforeQueue | BeforeReboot | LastMoment,
		Check: hostIsIdle,
	},
	{
		Name: turn.GateFailedNodes, Scope: Everyone, Applies: demand.Reboot | demand.Maintenance | demand.Retirement, When: BeforeTurn, Halts: true,
		Check: fewNodesHaveFailed,
	},
	{
		Name: turn.GateLostNodes, Scope: Everyone, Applies: demand.Reboot | demand.Maintenance, When: BeforeTurn, Halts: true,
		Check: fewNodesAreLost, Advice: aboutSubject("find out why they were lost; `noderota unlock %s` forgets one, and so does a later node that completes its probation"),
	},
	{
		Name: turn.GateProbation, Scope: Everyone, Applies: demand.Reboot | demand.Maintenance | demand.Retirement, When: BeforeTurn, Halts: true,
		Check:  rebootedNodesAreHealthy,
		Advice: aboutSubject("the roll goes on by itself once the node is well, also after `noderota reboot %[1]s`; `noderota unlock %[1]s` ends its probation; if a workload is named, " + WorkloadAdvice),
	},
	{
		Name: turn.GateAfter, Scope: Everyone, Applies: demand.Reboot | demand.Maintenance, When: BeforeTurn | Ordering, Routine: true,
		Check: withNodes(earlierPoolsAreDone),
	},
	{
		Name: turn.GateCanary, Scope: Everyone, Applies: demand.Reboot, When: BeforeTurn,
		Check: canariesHavePassed, Advice: aboutSubject("the canary's own agent ends its soak; `noderota unlock %s` makes the next node the canary"),
	},
	{
		Name: turn.GateLock, Scope: Everyone, Applies: demand.Reboot | demand.Maintenance | demand.Retirement, When: BeforeTurn | Ordering,
		Check: lockHasCapacity,
	},
	{
		Name: turn.GateNodeHealth, Scope: Everyone, Applies: demand.Reboot | demand.Maintenance, When: BeforeTurn,
		Check: withNodes(otherNodesAreHealthy), Advice: nodeHealthAdvice,
	},
	{
		Name: turn.GateKuredLock, Scope: Everyone, Applies: demand.Reboot | demand.Maintenance | demand.Retirement, When: BeforeTurn,
		Check: kuredHoldsNoLock, Advice: kuredAdvice,
	},
	{
		Name: turn.GateKuredLock, Scope: ThisNode, Applies: demand.Reboot | demand.Maintenance, When: BeforeTurn,
		Check: kuredIsGone,
	},
	{
		Name: turn.GateControlPlane, Scope: Conflicts, Applies: demand.Reboot | demand.Maintenance | demand.Retirement, When: BeforeTurn | Ordering,
		Check: withNodes(otherControlPlaneNodesAreHealthy), Advice: aboutSubject("it goes once %s is back and Ready"),
	},
	{
		Name: turn.GateTopology, Scope: Conflicts, Applies: demand.Reboot | demand.Maintenance | demand.Retirement, When: BeforeTurn | Ordering,
		Check: withNodes(sharesZoneWithNodesOut),
	},
	{
		Name: turn.GateSharedPDB, Scope: Conflicts, Applies: demand.Reboot | demand.Maintenance, When: Ordering, Routine: true,
		Check: withNodes(noNodeThatIsOutUsesItsPDBs),
	},
	{
		Name: turn.GateLock, Scope: Conflicts, Applies: demand.Reboot | demand.Maintenance | demand.Retirement, When: BeforeTurn,
		Check: withNodes(aNodeIsLeftToSurgeOnto),
	},
	{
		Name: turn.GateAgent, Scope: ThisNode, Applies: demand.Reboot | demand.Maintenance, When: WithSlot,
		Check: agentWouldReturn, Advice: agentAdvice,
	},
	{
		Name: turn.GateLoadBalancer, Scope: ThisNode, Applies: demand.Reboot | demand.Maintenance, When: BeforeTurn,
		Check: withNodes(balancersKeepATarget),
	},
	{
		Name: turn.GateLoadBalancer, Scope: ThisNode, Applies: demand.Reboot | demand.Maintenance, When: WithSlot,
		Check: balancersCanBeRead,
	},
	{
		Name: turn.GateQuorum, Scope: ThisNode, Applies: demand.Reboot | demand.Maintenance | demand.Retirement, When: BeforeTurn | BeforeEviction | BeforeReboot,
		Check:  quorumStands,
		Advice: aboutSubject("get more of its pods ready on other nodes, or change --quorum; `noderota wait %s` says why they are not"),
	},
	{
		Name: turn.GateRoom, Scope: ThisNode, Applies: demand.Reboot | demand.Maintenance | demand.Retirement, When: BeforeTurn,
		Check: withNodes(podsHaveRoom), Advice: always("let those nodes return, uncordon them, or add a node"),
	},
	{
		Name: turn.GateRoom, Scope: ThisNode, Applies: demand.Reboot | demand.Maintenance, When: WithSlot,
		Check: roomWaitIsOver,
	},
	{
		Name: turn.GateWish, Scope: ThisNode, Applies: demand.Reboot | demand.Maintenance, When: WithSlot | AfterCordon, Routine: true,
		Check: noWishIsFound,
	},
	{
		Name: turn.GateRequire, Scope: Everyone, Applies: demand.Reboot | demand.Maintenance, When: BeforeTurn,
		Check: requirementsAreMet, Advice: requireAdvice,
	},
	{
		Name: turn.GateAlerts, Scope: Everyone, Applies: demand.Reboot | demand.Maintenance, When: BeforeTurn, Routine: true,
		Check: noAlertBlocks, Advice: alertsAdvice,
	},
}

// WorkloadAdvice says what ends a halt that rests on a workload.
const WorkloadAdvice = "mend the workload, scale it down or delete it; --max-wait ends a halt that rests on one alone"
