// Package logging builds the process's one logger.
package logging

import (
	"fmt"
	"io"

	"github.com/go-logr/logr"
	"github.com/sirupsen/logrus"
	"k8s.io/klog/v2"
)

// The values of --log-format.
const (
	Text = "text"
	JSON = "json"
)

// New returns a logger that writes one line per entry, as JSON or else as text.
func New(w io.Writer, format string) *logrus.Logger {
	log := logrus.New()
	log.SetOutput(w)
	if format == JSON {
		log.SetFormatter(&logrus.JSONFormatter{})
	} else {
		log.SetFormatter(&logrus.TextFormatter{FullTimestamp: true})
	}
	return log
}

// CaptureKlog sends what the Kubernetes libraries log to log, so that a JSON log stays JSON.
// It changes the whole process: call it once, before any client is in use.
func CaptureKlog(log *logrus.Logger) {
	klog.SetLogger(logr.New(sink{logrus.NewEntry(log)}))
}

// sink fits logrus to logr, whose key-value lists are untyped.
type sink struct{ entry *logrus.Entry }

func (sink) Init(logr.RuntimeInfo) {}

// Enabled drops the verbose levels, which hold request bodies.
func (sink) Enabled(level int) bool { return level == 0 }

func (s sink) Info(_ int, message string, pairs ...any) { s.with(pairs).Info(message) }

func (s sink) Error(err error, message string, pairs ...any) {
	entry := s.with(pairs)
	if err != nil {
		entry = entry.WithError(err)
	}
	entry.Error(message)
}

func (s sink) WithValues(pairs ...any) logr.LogSink { return sink{s.with(pairs)} }

func (s sink) WithName(name string) logr.LogSink { return sink{s.entry.WithField("logger", name)} }

func (s sink) with(pairs []any) *logrus.Entry {
	entry := s.entry
	for i := 0; i+1 < len(pairs); i += 2 {
		entry = entry.WithField(fmt.Sprint(pairs[i]), fmt.Sprint(pairs[i+1]))
	}
	return entry
}
