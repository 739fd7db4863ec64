package turn

// HookStage is when in a turn a hook runs.
type HookStage string

// The stages.
const (
	BeforeDrain  HookStage = "before-drain"
	BeforeReboot HookStage = "before-reboot"
	AfterBoot    HookStage = "after-boot"
	Finally      HookStage = "finally"
)

// HookStages lists them in the order of a turn.
func HookStages() []HookStage { return []HookStage{BeforeDrain, BeforeReboot, AfterBoot, Finally} }

// Hook is what a turn knows of one value of --hook.
type Hook struct {
	Stage HookStage
	// Name is unique, and holds no secret.
	Name string
	// Label starts the pod of a hook that is a DaemonSet.
	Label HookLabel
}

// HookLabel is a label of the Node.
type HookLabel struct{ Key, Value string }
