package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/e2e/lab/release"
	"github.com/noderota/noderota/internal/agent/host"
	"github.com/noderota/noderota/internal/cluster/kube"
)

// UseRelease makes the agent's later runs those of a release. nil returns to the current code.
func (a *Agent) UseRelease(r *release.Release) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.release = r
}

// Upgrade replaces a released agent with the current code, as a rollout of the DaemonSet does.
func (a *Agent) Upgrade() {
	a.UseRelease(nil)
	a.Terminate()
	a.Start()
}

// prepareRelease returns a function that runs a released agent as a child process, with p's link and host.
func (p *process) prepareRelease(r *release.Release) (run func() error, err error) {
	dir, err := os.MkdirTemp(p.agent.fleet.dir, "released-")
	if err != nil {
		return nil, err
	}
	kubeconfig := filepath.Join(dir, "kubeconfig")
	if err := p.link.WriteKubeconfig(kubeconfig); err != nil {
		return nil, err
	}
	metrics, err := p.listener.(*lab.Listener).File()
	if err != nil {
		return nil, err
	}
	return func() error {
		defer metrics.Close()
		machine := httptest.NewServer(p.serveHost())
		defer machine.Close()
		command := r.Command(p.ctx, append([]string{"agent"}, p.agent.args...)...)
		command.Env = append(command.Env, "KUBECONFIG="+kubeconfig, "LAB_HOST="+machine.URL, "LAB_USER_AGENT="+userAgent)
		command.Stdout, command.ExtraFiles = p, []*os.File{metrics}
		terminate := command.Cancel
		command.Cancel = func() error {
			if p.killed.Load() {
				return command.Process.Kill()
			}
			return terminate()
		}
		child, err := lab.StartProcess(command, filepath.Join(dir, "log"))
		if err != nil {
			return err
		}
		<-child.Exited()
		return errors.New(child.LogTail())
	}, nil
}

// serveHost offers the simulated host to the child process.
func (p *process) serveHost() http.Handler {
	changed := kube.NewSignal()
	p.WatchSentinel(p.ctx, changed.Raise)
	mux := http.NewServeMux()
	mux.Handle("/boot", answer(func(context.Context) (host.Boot, error) { return p.Boot() }))
	mux.Handle("/due", answer(p.RebootRequired))
	mux.Handle("/reboot", answer(func(ctx context.Context) (bool, error) { return true, p.Reboot(ctx) }))
	mux.Handle("/next-change", answer(func(ctx context.Context) (bool, error) {
		select {
		case <-changed:
			return true, nil
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}))
	return mux
}

func answer[T any](call func(context.Context) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		switch value, err := call(request.Context()); {
		case errors.Is(err, host.ErrRefused):
			w.WriteHeader(http.StatusForbidden)
		case err != nil:
			w.WriteHeader(http.StatusInternalServerError)
		default:
			_ = json.NewEncoder(w).Encode(value)
		}
	}
}
