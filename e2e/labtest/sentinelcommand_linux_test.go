package labtest

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/noderota/noderota/e2e/lab/fleet"
	"github.com/noderota/noderota/e2e/lab/sandbox"
	"github.com/noderota/noderota/e2e/referee"
	"github.com/noderota/noderota/internal/cli"
)

// Under this name the test program is noderota, which saves a build.
const sandboxedName = "sandboxed-noderota"

func init() {
	if filepath.Base(os.Args[0]) == sandboxedName {
		os.Exit(cli.Run(context.Background(), cli.Process{Args: os.Args, Env: os.Environ(), Stdout: os.Stdout, Stderr: os.Stderr}))
	}
}

// The agents are processes here, and run real commands on hosts made of namespaces.
func TestQuotedSentinelCommandOverridesTheFile(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b")
	installation, err := fleet.Install(l.ctx, l.Lab, "")
	l.must(err)
	self, err := os.Executable()
	l.must(err)
	program := filepath.Join(t.TempDir(), sandboxedName)
	l.must(os.Symlink(self, program))
	start := func(node, needsRestarting string) *sandbox.Host {
		credentials, err := installation.ConfigFor(l.ctx, node)
		l.must(err)
		host, err := sandbox.Start(sandbox.Options{
			Node: l.Node(node), Credentials: credentials, Scripts: map[string]string{"needs-restarting": needsRestarting},
			Command: slices.Concat([]string{program, "agent"}, installation.Args, []string{"--period=200ms", `--reboot-sentinel-command=sh -c "! needs-restarting -r"`}),
		})
		l.must(err)
		t.Cleanup(func() {
			if t.Failed() {
				t.Logf("the log of %s:\n%s", node, host.Log())
			}
			l.must(host.Close())
		})
		return host
	}
	asked := filepath.Join(t.TempDir(), "asked")
	b := start("b", `echo "$*" >'`+asked+`'`)
	l.must(b.MakeDue())
	l.eventually("b has run its command", func() bool { text, _ := os.ReadFile(asked); return string(text) == "-r\n" })
	a := start("a", `[ "$1" = -r ] && [ "$(cat /proc/sys/kernel/random/boot_id)" != `+l.Node("a").BootID()+` ]`)
	l.eventually("a has had its turn", func() bool { return l.Node("a").Reboots() == 1 && referee.TurnOf(l.getNode("a")).Phase == "idle" })
	l.never("b becomes due", time.Second, func() bool { return referee.TurnOf(l.getNode("b")).Phase != "idle" })
	if len(a.Asks()) != 1 || len(b.Asks()) != 0 || l.isCordoned("a") {
		t.Errorf("a was asked to reboot %d times and b %d times", len(a.Asks()), len(b.Asks()))
	}
}
