package gracefuldrain

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/noderota/noderota/internal/gracefuldrain/admit"
	"github.com/noderota/noderota/internal/gracefuldrain/certs"
	"github.com/noderota/noderota/internal/gracefuldrain/isolator"
	"github.com/noderota/noderota/internal/gracefuldrain/review"
)

const malformed admit.Outcome = "malformed"

type metrics struct {
	registry *prometheus.Registry
	reviews  *prometheus.CounterVec
}

func newMetrics(reaper *isolator.Reaper, keeper *certs.Keeper) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "noderota_graceful_drain_isolated_pods", Help: "Pods that keep running outside their Services. The same on every replica.",
	}, func() float64 { isolated, _ := reaper.Counts(); return float64(isolated) })
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "noderota_graceful_drain_overdue_pods", Help: "Isolated pods that are not stopping 30 s after their deadline. The same on every replica.",
	}, func() float64 { _, overdue := reaper.Counts(); return float64(overdue) })
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "noderota_graceful_drain_certificate_expiry_timestamp_seconds", Help: "When this replica's certificate expires; 0 until it has one.",
	}, func() float64 {
		certificate, err := keeper.Certificate(nil)
		if err != nil {
			return 0
		}
		return float64(certificate.Leaf.NotAfter.Unix())
	})
	reviews := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "noderota_graceful_drain_reviews_total", Help: "Admission reviews that this replica answered.",
	}, []string{"operation", "outcome"})
	return &metrics{registry: registry, reviews: reviews}
}

func (m *metrics) count(operation review.Operation, outcome admit.Outcome) {
	m.reviews.WithLabelValues(string(operation), string(outcome)).Inc()
}
