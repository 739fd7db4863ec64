// Package sandbox runs an agent as a real process, on a host made of a user, a PID and a mount namespace.
// Its reboot command only makes a file, at which the namespaces are ended and made anew.
package sandbox

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
	"k8s.io/client-go/rest"

	"github.com/noderota/noderota/e2e/lab"
)

//go:embed init.sh
var initScript string

const (
	sentinelName = "reboot-required"
	rebootName   = "reboot-asked"
)

// Options describe a host and its agent, which takes kured's flags and finds the cluster as a pod does.
type Options struct {
	Node        *lab.Node
	Credentials *rest.Config
	// Command is followed by the flags for the node, the sentinel file, the reboot and the metrics address.
	Command []string
	// Overrides are flags that come after those, and so win.
	Overrides []string
	// Scripts are shell programs on the host's PATH, by name.
	Scripts map[string]string
}

// Host is a sandbox through all its boots.
type Host struct {
	// Link carries the agent's requests.
	Link *lab.Link

	options Options
	dir     string
	metrics string
	watcher *fsnotify.Watcher
	stopped chan struct{}

	mu       sync.Mutex
	process  *lab.Process
	asks     []time.Time
	peak     int
	atReboot Memory
	failure  error
}

// Start boots a host.
func Start(options Options) (_ *Host, err error) {
	h := &Host{options: options, stopped: make(chan struct{})}
	if h.metrics, err = lab.ReserveAddress(); err != nil {
		return nil, err
	}
	if h.Link, err = lab.NewLink(options.Credentials); err != nil {
		return nil, err
	}
	if h.dir, err = os.MkdirTemp("", "noderota-sandbox-"); err != nil {
		return nil, err
	}
	if h.watcher, err = fsnotify.NewWatcher(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(h.dir))
	}
	err = h.boot()
	go h.obey()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting a sandbox, which needs user namespaces: %w", err), h.Close())
	}
	return h, nil
}

func (h *Host) path(parts ...string) string {
	return filepath.Join(append([]string{h.dir}, parts...)...)
}

func (h *Host) write(path, content string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(h.path(path)), 0o700), os.WriteFile(h.path(path), []byte(content), 0o700))
}

func (h *Host) boot() error {
	cluster, err := h.Link.Proxy()
	if err != nil {
		return err
	}
	const account = "run/secrets/kubernetes.io/serviceaccount/"
	err = errors.Join(os.RemoveAll(h.path("run")), h.write("boot_id", h.options.Node.BootID()+"\n"),
		h.write(account+"token", cluster.BearerToken), h.write(account+"ca.crt", string(cluster.CAData)),
		h.write(account+"namespace", "kube-system"), h.watcher.Add(h.path("run")))
	for name, script := range h.options.Scripts {
		err = errors.Join(err, h.write("bin/"+name, "#!/bin/sh\n"+script+"\n"))
	}
	if err != nil {
		return err
	}
	command, err := h.command(cluster)
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.process, err = lab.StartProcess(command, h.path("log"))
	return err
}

func (h *Host) command(cluster *rest.Config) (*exec.Cmd, error) {
	server, err := url.Parse(cluster.Host)
	if err != nil {
		return nil, err
	}
	var outside []string
	for _, kind := range []string{"user", "pid", "mnt"} {
		namespace, err := os.Readlink("/proc/self/ns/" + kind)
		if err != nil {
			return nil, err
		}
		outside = append(outside, namespace)
	}
	command := exec.Command("/bin/sh", slices.Concat([]string{"-c", initScript, "init"}, h.options.Command, []string{
		"--node-id=" + h.options.Node.Name, "--reboot-sentinel=/var/run/" + sentinelName,
		"--reboot-method=command", "--reboot-command=touch /var/run/" + rebootName,
		"--metrics-host=127.0.0.1", "--metrics-port=" + strings.TrimPrefix(h.metrics, "127.0.0.1:"),
	}, h.options.Overrides)...)
	command.Env = []string{
		"PATH=" + h.path("bin") + ":/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + h.dir,
		"SANDBOX_DIR=" + h.dir, "SANDBOX_OUTSIDE=" + strings.Join(outside, " "),
		"KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port(),
	}
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	return command, nil
}

// obey reboots the host whenever its reboot command has run.
func (h *Host) obey() {
	defer close(h.stopped)
	for event := range h.watcher.Events {
		if !event.Has(fsnotify.Create) || filepath.Base(event.Name) != rebootName {
			continue
		}
		asked := time.Now()
		memory, _ := h.Memory()
		h.mu.Lock()
		h.asks, h.atReboot = append(h.asks, asked), memory
		h.process.Kill()
		h.mu.Unlock()
		node := h.options.Node
		node.Stop()
		time.Sleep(time.Until(asked.Add(node.Machine().BootTime)))
		node.Start()
		if err := h.boot(); err != nil && !errors.Is(err, fsnotify.ErrClosed) {
			h.mu.Lock()
			h.failure = err
			h.mu.Unlock()
		}
	}
}

// Close ends the host, and reports a boot that failed.
func (h *Host) Close() error {
	err := h.watcher.Close()
	<-h.stopped
	h.process.Kill()
	h.Link.Close()
	return errors.Join(err, h.failure, os.RemoveAll(h.dir))
}

// MakeDue makes the sentinel file. A boot removes it, with the rest of /var/run.
func (h *Host) MakeDue() error { return h.write("run/"+sentinelName, "") }

// Asks returns the times of the reboot commands.
func (h *Host) Asks() []time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.asks)
}

// MetricsURL is where the agent serves its metrics.
func (h *Host) MetricsURL() string { return "http://" + h.metrics + "/metrics" }

// Log returns what the agent has written, over all boots.
func (h *Host) Log() string {
	text, _ := os.ReadFile(h.path("log"))
	return string(text)
}

// Until is poll.Until, but gives up when the agent of this boot ends.
func (h *Host) Until(ctx context.Context, check func(context.Context) error) error {
	h.mu.Lock()
	process := h.process
	h.mu.Unlock()
	return process.Until(ctx, check)
}
