// Package notify tells people about turns through shoutrrr, without ever holding a turn up.
package notify

import (
	"context"
	"errors"
	"time"

	"github.com/nicholas-fedor/shoutrrr"
	"github.com/nicholas-fedor/shoutrrr/pkg/types"
	"github.com/sirupsen/logrus"
)

// Settings hold the address and the messages. Without a URL nothing is sent.
type Settings struct {
	URL                     URL
	Drain, Reboot, Uncordon Template
}

const (
	sendTimeout = 10 * time.Second
	queueLength = 64
)

// Notifier sends messages in order, in the background. One that fails is logged and dropped.
type Notifier struct {
	settings Settings
	log      logrus.FieldLogger
	timeout  time.Duration
	queue    chan job
	closed   <-chan struct{}
	close    context.CancelFunc
}

// job is a message, or else a marker that Flush waits for.
type job struct {
	message string
	reached chan struct{}
}

// New starts a notifier, which runs until Close.
func New(settings Settings, log logrus.FieldLogger) (*Notifier, error) {
	if settings.URL != "" {
		if err := settings.URL.check(); err != nil {
			return nil, errors.New("--notify-url: " + err.Error())
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	n := &Notifier{settings: settings, log: log, timeout: sendTimeout, queue: make(chan job, queueLength), closed: ctx.Done(), close: cancel}
	go n.run()
	return n, nil
}

// Draining says that the node's drain begins.
func (n *Notifier) Draining(node string) { n.enqueue(n.settings.Drain.For(node)) }

// Rebooting says that the node is about to reboot.
func (n *Notifier) Rebooting(node string) { n.enqueue(n.settings.Reboot.For(node)) }

// Recovered says that the node is back on a new boot.
func (n *Notifier) Recovered(node string) { n.enqueue(n.settings.Uncordon.For(node)) }

// Problem sends text as it is.
func (n *Notifier) Problem(text string) { n.enqueue(text) }

// Flush waits until every earlier message is sent or has failed, or until ctx ends.
func (n *Notifier) Flush(ctx context.Context) {
	marker := job{reached: make(chan struct{})}
	for queue := n.queue; ; queue = nil {
		select {
		case queue <- marker:
		case <-marker.reached:
			return
		case <-n.closed:
			return
		case <-ctx.Done():
			return
		}
	}
}

// Close drops the messages that still wait.
func (n *Notifier) Close() { n.close() }

func (n *Notifier) enqueue(message string) {
	if n.settings.URL == "" || message == "" {
		return
	}
	select {
	case n.queue <- job{message: message}:
	default:
		n.log.WithField("notification", message).Warn("notification dropped: too many are waiting")
	}
}

func (n *Notifier) run() {
	for {
		select {
		case <-n.closed:
			return
		case next := <-n.queue:
			if next.reached != nil {
				close(next.reached)
			} else if err := n.send(next.message); err != nil {
				n.log.WithField("notification", next.message).Warnf("notification to %s failed: %s", n.settings.URL, n.settings.URL.redact(err))
			}
		}
	}
}

func (n *Notifier) send(message string) error {
	result := make(chan error, 1)
	// Some services log in when the sender is made, which shoutrrr's own time limit does not cover.
	go func() {
		result <- guarded(func() error {
			sender, err := shoutrrr.CreateSenderWithOptions(types.SenderOptions{Timeout: n.timeout}, string(n.settings.URL))
			if err != nil {
				return err
			}
			return errors.Join(sender.Send(message, nil)...)
		})
	}()
	select {
	case err := <-result:
		return err
	case <-time.After(n.timeout):
		return errors.New("no answer in time")
	case <-n.closed:
		return errors.New("the agent is stopping")
	}
}

// guarded turns a panic into an error: shoutrrr has them for some incomplete URLs.
func guarded(work func() error) (err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("the URL lacks a part that the service needs")
		}
	}()
	return work()
}
