package config

import (
	"cmp"
	"slices"

	"github.com/spf13/pflag"
)

// Lock locates our Lease, and the DaemonSet annotation in which kured keeps its own lock.
type Lock struct {
	Namespace, Name                            string
	KuredNamespace, KuredName, KuredAnnotation string
}

// LockFlags defines the agent's flags that locate the lock, for the operator commands.
// The result reads them once they are resolved.
func LockFlags(flags *pflag.FlagSet) func() (Lock, error) {
	names := []string{"lock-namespace", "lock-name", "ds-namespace", "ds-name", "lock-annotation"}
	for _, group := range settingGroups() {
		for _, setting := range group.settings {
			if slices.Contains(names, setting.name) {
				setting.define(flags)
			}
		}
	}
	return func() (Lock, error) {
		r := &reader{flags: flags}
		lock := r.lock()
		return lock, r.err
	}
}

func (r *reader) lock() Lock {
	kuredNamespace := required(r, "ds-namespace", parseNamespace)
	return Lock{
		Namespace:       cmp.Or(optional(r, "lock-namespace", parseNamespace), kuredNamespace),
		Name:            required(r, "lock-name", parseObjectName),
		KuredNamespace:  kuredNamespace,
		KuredName:       required(r, "ds-name", parseObjectName),
		KuredAnnotation: required(r, "lock-annotation", parseKey),
	}
}
