package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/shlex"
	"github.com/sirupsen/logrus/hooks/test"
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

func sentinel(t *testing.T, line string, code int) Settings {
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
	settings := sentinel(t, `sh -c "! needs-restarting -r"`, 0)
	settings.SentinelFile = filepath.Join(dir, "answer")
	for answer, want := range map[string]bool{"1": true, "0": false} {
		must(t, os.WriteFile(settings.SentinelFile, []byte(answer), 0o600))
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
		{"sh -c 'yes | head -c 1000000; echo broken >&2; exit 2'", 0, false, "y broken"},
		{"sh -c 'kill -9 $$'", 0, false, "killed"},
		{"sh -c 'sleep 600 &'", 0, true, ""},
		{"not-installed", 1, false, "the host has no program not-installed"},
	} {
		due, err := open(t, sentinel(t, c.line, c.code)).RebootRequired(t.Context())
		if text := fmt.Sprint(err); due != c.due || (err == nil) != (c.failure == "") || !strings.Contains(text, c.failure) || len(text) > 600 {
			t.Errorf("%s, due at %d: got %v, %v", c.line, c.code, due, err)
		}
	}
}

func TestASentinelCommandThatHangsIsKilledWithItsChildren(t *testing.T) {
	if sandbox(t, privileged) == "" {
		return
	}
	settings := sentinel(t, "sh -c 'sleep 6001; true'", 0)
	settings.SentinelTimeout = 300 * time.Millisecond
	if due, err := open(t, settings).RebootRequired(t.Context()); due || err == nil || !strings.Contains(err.Error(), "--reboot-sentinel-timeout") {
		t.Errorf("got %v, %v", due, err)
	}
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

func TestOnlyAPlainFailureIsARefusal(t *testing.T) {
	if sandbox(t, privileged) == "" {
		return
	}
	for line, refused := range map[string]bool{"sh -c 'exit 1'": true, "not-installed": true, "sh -c 'kill $$'": false, "sh -c 'exit 143'": false} {
		if err := rebooter(t, line).Reboot(t.Context()); err == nil || errors.Is(err, ErrRefused) != refused {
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
