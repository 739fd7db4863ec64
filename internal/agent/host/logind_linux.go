package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

type byLogind struct {
	view  view
	kexec kexec
}

func (l byLogind) String() string { return l.kexec.describe(string(ByLogind)) }

func (l byLogind) check(ctx context.Context) error {
	return l.view.withBus(ctx, func(b bus) error {
		var answer string
		if err := b.call(logind, "CanReboot").Store(&answer); err != nil {
			return fmt.Errorf("asking systemd-logind whether it can reboot: %w", err)
		}
		// Other answers tell of an inhibitor, which will end.
		if slices.Contains([]string{"no", "na", "challenge"}, answer) {
			return fmt.Errorf("systemd-logind does not let this container reboot: CanReboot is %q", answer)
		}
		if !l.kexec.applies() {
			return nil
		}
		return checkRebootWithFlags(b)
	})
}

func checkRebootWithFlags(b bus) error {
	var members string
	if err := b.call(service{logind.name, logind.path, "org.freedesktop.DBus.Introspectable"}, "Introspect").Store(&members); err != nil {
		return fmt.Errorf("asking systemd-logind whether it can kexec: %w", err)
	}
	if !strings.Contains(members, `"RebootWithFlags"`) {
		return errors.New("this systemd-logind is too old for --kexec; use --reboot-method=command")
	}
	return nil
}

// reboot never sets the flags by which logind would go soft, or kexec unasked.
func (l byLogind) reboot(ctx context.Context) error {
	const interactive, viaKexec = false, uint64(0x02)
	var sent bool
	err := l.view.withBus(ctx, func(b bus) error {
		sent = true
		if l.kexec.applies() {
			return b.call(logind, "RebootWithFlags", viaKexec).Err
		}
		return b.call(logind, "Reboot", interactive).Err
	})
	switch reply := replyName(err); {
	case err == nil, reply == "org.freedesktop.login1.OperationInProgress":
		return nil
	case sent && slices.Contains([]string{"", "org.freedesktop.DBus.Error.NoReply", "org.freedesktop.DBus.Error.Timeout"}, reply):
		// A shutdown that has begun may end logind or the bus before the reply.
		return fmt.Errorf("systemd-logind did not answer: %w", err)
	default:
		return fmt.Errorf("%w: asking systemd-logind: %w", ErrRefused, err)
	}
}
