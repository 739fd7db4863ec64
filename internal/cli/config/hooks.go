package config

import (
	"slices"

	"github.com/noderota/noderota/internal/agent/hook"
	"github.com/noderota/noderota/internal/turn"
)

func hookSettings() []setting {
	return []setting{
		{"hook", ourOwn, aList, "", "STAGE=TARGET to run at before-drain, before-reboot, after-boot or finally: a URL, url-file:PATH, exec:COMMAND or daemonset:NAMESPACE/NAME"},
		{"hook-timeout", ourOwn, aDuration, "10m", "time for each hook, after which it has failed"},
		{"hook-ca-file", ourOwn, aString, "", "PEM file with the authorities to trust for https hooks"},
	}
}

func (r *reader) hooks() hook.Settings {
	hooks, err := hook.Parse(r.items("hook"), parseCommand)
	if err != nil {
		r.fail("hook", err)
	}
	if len(hooks) > 0 && !slices.ContainsFunc(hooks, func(h hook.Hook) bool { return h.Stage != turn.Finally }) {
		r.warn("--hook: finally hooks run only in a turn that ran another hook, and there is no other")
	}
	optional(r, "hook-ca-file", hook.Authorities)
	return hook.Settings{Hooks: hooks, Timeout: r.positiveDuration("hook-timeout"), CAFile: r.text("hook-ca-file")}
}
