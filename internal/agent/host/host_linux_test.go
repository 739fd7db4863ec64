package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/shlex"
	"github.com/sirupsen/logrus/hooks/test"
	"golang.org/x/sys/unix"
)

func open(t *testing.T, settings Settings) Host {
	t.Helper()
	log, _ := test.NewNullLogger()
	h, err := New(settings, log)
	must(t, err)
	return h
}

func words(t *testing.T, line string) []string {
	t.Helper()
	split, err := shlex.Split(line)
	must(t, err)
	return split
}

func asking(t *testing.T, line string, code int) Settings {
	return Settings{SentinelCommand: words(t, line), SentinelExitCode: code, SentinelTimeout: time.Minute, ObserveOnly: true}
}

func rebooter(t *testing.T, line string) Host {
	return open(t, Settings{Method: ByCommand, Command: words(t, line)})
}

func exists(path string) bool {
	found, _ := fileExists(path)
	return found
}

func TestAQuotedSentinelCommandOverridesTheFile(t *testing.T) {
	dir := sandbox(t, privileged)
	if dir == "" {
		return
	}
	settings := asking(t, `sh -c "! needs-restarting -r"`, 0)
	settings.SentinelFile = filepath.Join(dir, "answer")
	for answer, want := range map[string]bool{"1": true, "0": false} {
		must(t, os.WriteFile(settings.SentinelFile, []byte("exit "+answer), 0o600))
		if got, err := open(t, settings).RebootRequired(t.Context()); err != nil || got != want {
			t.Errorf("needs-restarting exits %s: got %v, %v", answer, got, err)
		}
	}
}

func TestSentinelExitCodes(t *testing.T) {
	if sandbox(t, privileged) == "" {
		return
	}
	for _, c := range []struct {
		line    string
		code    int
		due     bool
		failure string
	}{
		{"sh -c 'exit 1'", 1, true, ""},
		{"sh -c 'exit 0'", 1, false, ""},
		{"sh -c 'exit 102'", 102, true, ""},
		{"sh -c 'exit 1'", 102, false, "exit status 1"},
		{"sh -c 'yes | head -c 1000000; echo broken >&2; exit 2'", 1, false, "y broken"},
		{"ls /var/run/no-such-sentinel", 0, false, ""},
		{"sh -c 'exit 124'", 0, false, "exit status 124"},
		{"sh -c 'if true'", 0, false, "yntax error"},
		{"sh -c 'kill -9 $$'", 0, false, "killed"},
		{"sh -c 'sleep 600 &'", 0, true, ""},
		{"sh -c '! not-installed -r'", 0, false, "not found"},
		{"sh -c '! not-installed; yes | head -c 1000000 >&2'", 0, false, "could not run a program"},
		{"bash -c '! not-installed'", 0, false, "command not found"},
		{"bash -c '! /opt/not-installed'", 0, false, "No such file"},
		{"sh -c 'not-installed; exit 1'", 0, false, "not found"},
		{"sh -c 'echo kernel: not found'", 0, true, ""},
		{"not-installed", 1, false, "the host has no program not-installed"},
	} {
		due, err := open(t, asking(t, c.line, c.code)).RebootRequired(t.Context())
		if text := fmt.Sprint(err, outputOf(err)); due != c.due || (err == nil) != (c.failure == "") || !strings.Contains(text, c.failure) || len(text) > 700 {
			t.Errorf("%s, due at %d: got %v, %v", c.line, c.code, due, err)
		}
	}
}

// outputOf is what only the log is told about a command that failed.
func outputOf(err error) string {
	var failure commandError
	errors.As(err, &failure)
	return failure.output
}

func TestASentinelCommandThatHangsIsKilledWithItsChildren(t *testing.T) {
	if sandbox(t, privileged) == "" {
		return
	}
	settings := asking(t, "sh -c 'sleep 6001; true'", 0)
	settings.SentinelTimeout = 300 * time.Millisecond
	if due, err := open(t, settings).RebootRequired(t.Context()); due || err == nil || !strings.Contains(err.Error(), "--reboot-sentinel-timeout") {
		t.Errorf("got %v, %v", due, err)
	}
	awaitNoSleep(t)
}

func awaitNoSleep(t *testing.T) {
	t.Helper()
	eventually(t, "no sleep is left", func() bool {
		files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, file := range files {
			if line, _ := os.ReadFile(file); strings.Contains(string(line), "6001") {
				return false
			}
		}
		return len(files) > 0
	})
}

func TestRebootCommandRunsAmongTheHostsFiles(t *testing.T) {
	dir := sandbox(t, privileged)
	if dir == "" {
		return
	}
	before := namespaces()[1]
	for range 20 {
		must(t, rebooter(t, `played-reboot "two words" $HOME;`).Reboot(t.Context()))
		if exists(filepath.Join(dir, "bin", "played-reboot")) || namespaces()[1] != before {
			t.Fatal("the agent itself sees the host's files")
		}
	}
	if got, _ := os.ReadFile(filepath.Join(dir, "rebooted")); string(got) != "two words|$HOME;|" {
		t.Errorf("the command got %q", got)
	}
}

func TestOnlyACommandThatNeverBeganIsARefusal(t *testing.T) {
	if sandbox(t, privileged) == "" {
		return
	}
	for line, want := range map[string]error{"sh -c 'exit 1'": ErrFailed, "not-installed": ErrRefused, "sh -c 'kill $$'": nil, "sh -c 'exit 143'": nil} {
		err := rebooter(t, line).Reboot(t.Context())
		if err == nil || errors.Is(err, ErrRefused) != errors.Is(want, ErrRefused) || errors.Is(err, ErrFailed) != errors.Is(want, ErrFailed) {
			t.Errorf("%s: got %v", line, err)
		}
	}
	dry := open(t, Settings{Method: ByCommand, Command: []string{"played-reboot"}, ObserveOnly: true})
	if err := dry.Reboot(t.Context()); !errors.Is(err, ErrRefused) {
		t.Errorf("a dry run: got %v", err)
	}
}

func TestStoppingTheAgentDoesNotKillTheRebootCommand(t *testing.T) {
	dir := sandbox(t, privileged)
	if dir == "" {
		return
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := rebooter(t, `sh -c 'until [ -e "$HOST_TEST_DIR/go" ]; do sleep 0.05; done; played-reboot'`).Reboot(ctx)
	if !errors.Is(err, context.Canceled) || errors.Is(err, ErrRefused) {
		t.Errorf("got %v", err)
	}
	must(t, os.WriteFile(filepath.Join(dir, "go"), nil, 0o600))
	eventually(t, "the command finishes", func() bool { return exists(filepath.Join(dir, "rebooted")) })
}

func TestNoPrivilegeIsNeededInsideTheHostsMounts(t *testing.T) {
	dir := sandbox(t, onTheHost)
	if dir == "" {
		return
	}
	must(t, rebooter(t, filepath.Join(dir, "bin", "played-reboot")).Reboot(t.Context()))
	if !exists(filepath.Join(dir, "rebooted")) {
		t.Error("the command did not run")
	}
}

func TestSignalAndFileNeedOnlyCapKill(t *testing.T) {
	dir := sandbox(t, onlyKill)
	if dir == "" {
		return
	}
	if status, _ := os.ReadFile("/proc/self/status"); !strings.Contains(string(status), "CapEff:\t0000000000000020") {
		t.Fatalf("the agent has other capabilities:\n%s", status)
	}
	log, _ := test.NewNullLogger()
	if _, err := New(Settings{Method: ByCommand, Command: []string{"played-reboot"}}, log); err == nil || !strings.Contains(err.Error(), "privileged") {
		t.Errorf("the command method: got %v", err)
	}
	h := open(t, Settings{SentinelFile: dir, Method: BySignal, Signal: rebootSignal})
	if boot, err := h.Boot(); err != nil || len(boot.ID) != 36 || boot.InitStarted == 0 {
		t.Errorf("got %+v, %v", boot, err)
	}
	if due, err := h.RebootRequired(t.Context()); !due || err != nil {
		t.Errorf("got %v, %v", due, err)
	}
	must(t, h.CanReboot(t.Context()))
	must(t, h.Reboot(t.Context()))
	eventually(t, "init gets the signal", func() bool { return exists(filepath.Join(dir, "signalled")) })
}

func TestAPodWithoutHostPIDDoesNotStart(t *testing.T) {
	if sandbox(t, noHostPID) == "" {
		return
	}
	log, _ := test.NewNullLogger()
	for _, method := range []Method{ByCommand, BySignal} {
		if _, err := New(Settings{Method: method, Command: []string{"played-reboot"}}, log); err == nil || !strings.Contains(err.Error(), "hostPID") {
			t.Errorf("%s: got %v", method, err)
		}
	}
}

func TestStartTimeSkipsAnOddProcessName(t *testing.T) {
	if got, err := startTime("1 (a) b (c) S 0 1 1 0 -1 4194560 1 2 3 4 5 6 7 8 20 0 1 0 4711 9 9"); got != 4711 || err != nil {
		t.Errorf("got %d, %v", got, err)
	}
}

func TestABrokenDnfAsksForNoReboot(t *testing.T) {
	dir := sandbox(t, privileged)
	if dir == "" {
		return
	}
	for _, settings := range []Settings{asking(t, "needs-restarting -r", 1), asking(t, `sh -c "! needs-restarting -r"`, 0)} {
		h := open(t, settings)
		for script, want := range map[string]string{
			`printf 'Aktualisiert:\n  * glibc\n  * kernel\n'; exit 1`:  "due: kernel, glibc",
			`echo 'Reboot should not be necessary.'`:                   "not due",
			`echo 'Traceback (most recent call last):' >&2; exit 1`:    "error",
			`echo 'Error: Error: rpmdb open failed' >&2; exit 1`:       "error",
			`echo 'Failed to set locale' >&2; echo '  * dbus'; exit 1`: "due: dbus",
		} {
			must(t, os.WriteFile(filepath.Join(dir, "answer"), []byte(script), 0o600))
			if got := verdict(t, h.(machine).sentinel); !strings.HasPrefix(got, want) {
				t.Errorf("%q, where dnf does %s: got %q", settings.SentinelCommand, script, got)
			}
		}
	}
}

func TestAMissingRebootProgramIsKnownBeforehand(t *testing.T) {
	dir := sandbox(t, privileged)
	if dir == "" {
		return
	}
	h := rebooter(t, "/run/tools/systemctl reboot")
	expectError(t, h.CanReboot(t.Context()), "the host has no program /run/tools/systemctl (--reboot-command)")
	// An absolute link, to a folder that only the host sees.
	must(t, os.Symlink(filepath.Join(dir, "bin"), "/run/tools"))
	must(t, h.CanReboot(t.Context()))
	if exists(filepath.Join(dir, "rebooted")) {
		t.Error("the check ran the command")
	}
}

func TestTheDefaultRebootCommandIsFoundWhereTheHostHasIt(t *testing.T) {
	if got := candidates("/bin/systemctl", []string{"/run/current-system/sw/bin"}); !slices.Equal(got, []string{"/bin/systemctl", "/run/current-system/sw/bin/systemctl"}) {
		t.Errorf("got %q", got)
	}
}

func TestACommandIsWarnedBeforeItIsKilled(t *testing.T) {
	dir := sandbox(t, privileged)
	if dir == "" {
		return
	}
	ready, tidied := filepath.Join(dir, "ready"), filepath.Join(dir, "tidied")
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		eventually(t, "the command is ready", func() bool { return exists(ready) })
		cancel()
	}()
	// The child reports itself ready. One that began after the signal would miss it, and sh would put off its trap for it.
	const script = `trap 'sleep 0.2; : >"$1"; exit' TERM; sh -c ': >"$0"; exec sleep 6001' "$0"`
	err := open(t, asking(t, "true", 0)).Run(ctx, []string{"sh", "-c", script, ready, tidied}, nil)
	if !errors.Is(err, context.Canceled) || !exists(tidied) {
		t.Errorf("got %v before the command had tidied up", err)
	}

	must(t, os.Remove(ready))
	deaf, err := startOnHost([]string{"sh", "-c", `trap '' TERM; : >"$0"; sleep 6001`, ready}, nil)
	must(t, err)
	eventually(t, "the deaf command is ready", func() bool { return exists(ready) })
	deaf.stop(100 * time.Millisecond)
	awaitNoSleep(t)
}

func TestAnInitThatWouldIgnoreTheSignalIsKnownBeforehand(t *testing.T) {
	if sandbox(t, deafInit) == "" {
		return
	}
	expectError(t, open(t, Settings{Method: BySignal, Signal: rebootSignal}).CanReboot(t.Context()), "would ignore signal 39")
}

// loadKernel makes the sandbox's kernel say whether another is loaded.
func loadKernel(t *testing.T, loaded string) {
	t.Helper()
	must(t, unix.Mount("tmpfs", "/sys/kernel", "tmpfs", 0, ""))
	must(t, os.WriteFile("/sys/kernel/kexec_loaded", []byte(loaded+"\n"), 0o600))
}

func TestSystemctlNeverGoesSoftAndKexecsOnlyWhenAsked(t *testing.T) {
	dir := sandbox(t, privileged)
	if dir == "" {
		return
	}
	for _, c := range []struct {
		asked        bool
		loaded, want string
	}{{false, "1", "reboot 1 1"}, {true, "0", "reboot 1 1"}, {true, "1", "kexec 1 1"}} {
		loadKernel(t, c.loaded)
		must(t, open(t, Settings{Method: ByCommand, Command: []string{filepath.Join(dir, "bin", "systemctl"), "reboot"}, Kexec: c.asked}).Reboot(t.Context()))
		if got := readText(filepath.Join(dir, "rebooted")); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestTheBootIDIsTheOneThatLXCShowsTheKubelet(t *testing.T) {
	dir := sandbox(t, privileged)
	if dir == "" {
		return
	}
	const own, idFile = "the-containers-own-id", "/proc/sys/kernel/random/boot_id"
	must(t, os.WriteFile(filepath.Join(dir, "id"), []byte(own+"\n"), 0o600))
	must(t, withHostMounts(func() error { return unix.Mount(filepath.Join(dir, "id"), idFile, "", unix.MS_BIND, "") }))
	if readText(idFile) == own {
		t.Fatal("the pod sees the id by itself")
	}
	if boot, err := rebooter(t, "played-reboot").Boot(); boot.ID != own || boot.InitStarted == 0 || err != nil {
		t.Errorf("got %+v, %v", boot, err)
	}
}

func TestLogindWithoutHostPIDStartsAndSaysWhatItCannotSee(t *testing.T) {
	if sandbox(t, noHostPID) == "" {
		return
	}
	log, logged := test.NewNullLogger()
	h, err := New(Settings{Method: ByLogind, WaitWhileBusy: true}, log)
	must(t, err)
	// PID 1 is the agent, whose restart must not look like a boot.
	if boot, err := h.Boot(); len(boot.ID) != 36 || boot.InitStarted != 0 || err != nil {
		t.Errorf("got %+v, %v", boot, err)
	}
	if work, err := h.Busy(t.Context()); work != "" || err != nil {
		t.Errorf("got %q, %v", work, err)
	}
	expectError(t, h.CanReboot(t.Context()), busSocket)
	if err := h.Reboot(t.Context()); !errors.Is(err, ErrRefused) {
		t.Errorf("got %v", err)
	}
	warning := logged.LastEntry().Message
	if len(logged.Entries) != 2 || !strings.Contains(warning, "package managers' locks") || !strings.Contains(warning, "inhibitors") {
		t.Errorf("%d warnings, the last being %q", len(logged.Entries), warning)
	}
}

func TestAPrivilegedAgentSeesTheHostsOwnFilesUnlessToldNotToWait(t *testing.T) {
	if sandbox(t, privileged) == "" {
		return
	}
	must(t, unix.Mount("tmpfs", "/var/lib", "tmpfs", 0, "")) // the container's differs from the host's
	lock(t, view{root: "/proc/1/root"}, "/var/lib/dpkg/lock", "write")
	for wait, want := range map[bool]bool{true: true, false: false} {
		work, err := open(t, Settings{ObserveOnly: true, WaitWhileBusy: wait}).Busy(t.Context())
		if strings.HasSuffix(work, "holds /var/lib/dpkg/lock") != want || (work != "") != want || err != nil {
			t.Errorf("waiting is %t: got %q, %v", wait, work, err)
		}
	}
}

func TestOnlyARuntimesEnforcedAppArmorProfileIsKnownToStopTheSignal(t *testing.T) {
	for profile, want := range map[string]bool{
		"cri-containerd.apparmor.d (enforce)": true, "crio-default (enforce)": true, "docker-default (enforce)": true,
		"docker-default (complain)": false, "unconfined": false, "own-profile (enforce)": false, "system_u:system_r:spc_t:s0": false,
	} {
		if isRuntimeDefault(profile) != want {
			t.Errorf("%s: want %t", profile, want)
		}
	}
}

func TestAHookCommandSeesNoSettingOfTheAgentAndEndsWithItsContext(t *testing.T) {
	if sandbox(t, privileged) == "" {
		return
	}
	t.Setenv("NODEROTA_HOOK", "finally=https://example.com/token")
	machine := open(t, asking(t, "true", 0))
	err := machine.Run(t.Context(), []string{"sh", "-c", `echo "[$NODEROTA_HOOK] [$NODE]"; exit 3`}, []string{"NODE=a"})
	if err == nil || err.Error() != "it ended with exit status 3; its output is in the agent's log" || outputOf(err) != "[] [a]" {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if err := machine.Run(ctx, []string{"sh", "-c", "sleep 6001; true"}, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	awaitNoSleep(t)
}
