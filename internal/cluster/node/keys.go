// Package node reads and changes what noderota puts on a Node: the turn record, the cordon and the marks.
package node

// Keys that noderota writes.
const (
	// TurnAnnotation holds the turn.Record.
	TurnAnnotation = "noderota.io/turn"
	// PhaseLabel is on a node while it needs a lock slot, so that those nodes can be listed.
	PhaseLabel = "noderota.io/phase"
	// RetiringAnnotation is set by `noderota drain`, and bars new turns.
	RetiringAnnotation = "noderota.io/retiring"
)

// Keys that people set.
const (
	// RequestAnnotation asks for one reboot, whatever its value. The agent removes it after the boot.
	RequestAnnotation = "noderota.io/reboot-requested"
	// KeepCordonedKey, as an annotation or a label, stands for a cordon made after ours.
	KeepCordonedKey = "noderota.io/keep-cordoned"
	// ExcludeLabel keeps a node out of rolls.
	ExcludeLabel = "noderota.io/exclude"
)

// Keys of other programs.
const (
	kuredInProgress = "weave.works/kured-reboot-in-progress"
	kuredLastNeeded = "weave.works/kured-most-recent-reboot-needed"

	autoscalerKeep     = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	autoscalerRemoving = "ToBeDeletedByClusterAutoscaler"
	karpenterKeep      = "karpenter.sh/do-not-disrupt"
	karpenterRemoving  = "karpenter.sh/disrupted"

	controlPlaneRole = "node-role.kubernetes.io/control-plane"
	masterRole       = "node-role.kubernetes.io/master"
)
