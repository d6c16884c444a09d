package host

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// No label names a client, and no value depends on a query's content.
type metrics struct {
	batchSize    prometheus.Histogram
	quoteSeconds prometheus.Histogram
	queueSeconds *prometheus.HistogramVec
	callSeconds  *prometheus.HistogramVec
	bytes        *prometheus.CounterVec

	monitorRestarts prometheus.Counter
	enclaveRestarts prometheus.Counter
}

var (
	readyDesc = prometheus.NewDesc("argos_service_ready",
		"Whether the service is loaded.", []string{"service"}, nil)
	expiryDesc = prometheus.NewDesc("argos_publication_expiry_timestamp_seconds",
		"When the served version's signature expires.", []string{"service"}, nil)
)

func newMetrics(h *Host) *metrics {
	factory := promauto.With(h.config.Metrics)
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "argos_queue_length",
		Help: "Calls waiting for a core.",
	}, func() float64 { return float64(h.cores.queueLength()) })
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "argos_open_exchanges",
		Help: "Exchanges of several calls that are under way.",
	}, func() float64 { return float64(h.open.Held()) })
	if h.config.Metrics != nil {
		h.config.Metrics.MustRegister(prometheus.CollectorFunc(h.collectServices))
	}

	restarts := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "argos_restarts_total",
		Help: "Times that the monitor or an enclave ended unasked.",
	}, []string{"process"})
	seconds := prometheus.ExponentialBuckets(0.0005, 2, 18)
	return &metrics{
		batchSize: factory.NewHistogram(prometheus.HistogramOpts{
			Name:    "argos_batch_size",
			Help:    "Exchanges under one quote.",
			Buckets: prometheus.ExponentialBuckets(1, 2, 16),
		}),
		quoteSeconds: factory.NewHistogram(prometheus.HistogramOpts{
			Name:    "argos_quote_seconds",
			Help:    "The TPM's time for one quote.",
			Buckets: seconds,
		}),
		queueSeconds: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "argos_queue_seconds",
			Help:    "A call's wait for a core.",
			Buckets: seconds,
		}, []string{"service"}),
		callSeconds: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "argos_call_seconds",
			Help:    "A call's time in the monitor and the enclave.",
			Buckets: seconds,
		}, []string{"service"}),
		bytes: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "argos_call_bytes_total",
			Help: "Bytes into and out of enclaves.",
		}, []string{"service", "direction"}),
		monitorRestarts: restarts.WithLabelValues("monitor"),
		enclaveRestarts: restarts.WithLabelValues("enclave"),
	}
}

func (h *Host) collectServices(out chan<- prometheus.Metric) {
	for _, s := range h.sorted() {
		_, status, wanted := s.describe()
		if !wanted {
			continue
		}
		ready := 0.0
		if status.Ready {
			ready = 1
		}
		out <- prometheus.MustNewConstMetric(readyDesc, prometheus.GaugeValue, ready, s.name)
		if !status.Expires.IsZero() {
			expiry := float64(status.Expires.Unix())
			out <- prometheus.MustNewConstMetric(expiryDesc, prometheus.GaugeValue, expiry, s.name)
		}
	}
}

// addService makes a service's series, since an alert on a rise needs the zero before it.
func (m *metrics) addService(service string) {
	m.queueSeconds.WithLabelValues(service)
	m.callSeconds.WithLabelValues(service)
	m.bytes.WithLabelValues(service, "in")
	m.bytes.WithLabelValues(service, "out")
}

func (m *metrics) observeCall(service string, queued, ran time.Duration, in, out int) {
	m.queueSeconds.WithLabelValues(service).Observe(queued.Seconds())
	m.callSeconds.WithLabelValues(service).Observe(ran.Seconds())
	m.bytes.WithLabelValues(service, "in").Add(float64(in))
	m.bytes.WithLabelValues(service, "out").Add(float64(out))
}
