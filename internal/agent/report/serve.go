package report

import (
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/noderota/noderota/internal/turn"
)

// hungAfter is far beyond what a pass can take, also when the API server does not answer.
const hungAfter = 30 * time.Minute

// Serve answers /metrics, /healthz and /readyz until stop is called.
func (r *Reporter) Serve(listener net.Listener) (stop func()) {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(r.metrics.registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /healthz", probe(r.unhealthy))
	mux.Handle("GET /readyz", probe(r.unready))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			r.Log.WithError(err).Error("the metrics server stopped")
		}
	}()
	return func() { _ = server.Close() }
}

// unhealthy ignores the API server: a restart would not mend that.
func (r *Reporter) unhealthy() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.aliveAt) > hungAfter {
		return "the agent's loop has stopped"
	}
	return ""
}

func (r *Reporter) unready() string {
	switch s, shown := r.latest(); {
	case !shown:
		return "starting"
	case !s.HasNode || s.Block.Gate == turn.GateAPI || s.Block.Gate == turn.GateIdentity:
		return s.Block.Reason
	default:
		return ""
	}
}

// probe answers 503 with the fault, if there is one.
type probe func() (fault string)

func (p probe) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	if fault := p(); fault != "" {
		http.Error(w, fault, http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}
