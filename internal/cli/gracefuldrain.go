package cli

import (
	"context"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/dynamic"
	"k8s.io/utils/clock"

	"github.com/noderota/noderota/internal/gracefuldrain"
	"github.com/noderota/noderota/internal/support/logging"
)

type gracefulDrainFlags struct {
	cluster           *clusterFlags
	settings          gracefuldrain.Settings
	host, logFormat   string
	port, metricsPort uint16
}

func newGracefulDrainCommand(process Process) *cobra.Command {
	f := gracefulDrainFlags{settings: gracefuldrain.DefaultSettings()}
	command := &cobra.Command{
		Use:   "graceful-drain",
		Short: "Run the webhook that keeps pods running until load balancers stop sending to them",
		Long: `Run one replica of the admission webhook for pod evictions and deletes. The webhook takes a pod
behind a load balancer out of its Services, and keeps it running for --delay before it is removed.
The chart installs the webhook when gracefulDrain.enabled is set.`,
		Example: `  # As the chart runs it
  noderota graceful-drain --webhook-configuration=noderota-graceful-drain --delay=60s`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return f.run(command.Context(), process) },
	}
	flags, s := command.Flags(), &f.settings
	f.cluster = addClusterFlags(flags)
	flags.Lookup("namespace").Usage = "namespace of the webhook's replicas; by default the pod's own"
	flags.DurationVar(&s.Delay, "delay", s.Delay, "how long a pod keeps running after it has left its Services; most deletes can be delayed for only 25s")
	flags.DurationVar(&s.SurgeTimeout, "surge-timeout", s.SurgeTimeout, "how long a surge waits for the replacement pod before it is undone")
	flags.DurationVar(&s.LeaveTimeout, "leave-timeout", s.LeaveTimeout, "how long the webhook's last replica may refuse its own eviction")
	flags.DurationVar(&s.ShutdownDelay, "shutdown-delay", s.ShutdownDelay, "how long to keep answering after SIGTERM")
	flags.DurationVar(&s.CertificateLifetime, "certificate-lifetime", s.CertificateLifetime, "lifetime of a certificate, which is replaced after two thirds of it")
	flags.StringVar(&s.Configuration, "webhook-configuration", s.Configuration, "ValidatingWebhookConfiguration whose CA bundle gets this replica's certificate")
	flags.StringVar(&s.Replica, "pod-name", "", "name of this replica's pod; by default the host name")
	flags.StringVar(&f.host, "host", "", "address to listen on; empty for all")
	flags.Uint16Var(&f.port, "port", 10250, "port for admission reviews")
	flags.Uint16Var(&f.metricsPort, "metrics-port", 8080, "port of /metrics, /healthz and /readyz")
	flags.StringVar(&f.logFormat, "log-format", logging.Text, "text or json")
	return command
}

func (f *gracefulDrainFlags) run(ctx context.Context, process Process) error {
	format := strings.ToLower(strings.TrimSpace(f.logFormat))
	if format != logging.Text && format != logging.JSON {
		return usageError(fmt.Errorf("--log-format: %q is neither text nor json", f.logFormat))
	}
	cluster, err := f.cluster.connect(process)
	if err != nil {
		return err
	}
	options := gracefuldrain.Options{Settings: f.settings, Client: cluster.client, Clock: clock.RealClock{}}
	options.Settings.Namespace = cluster.namespace
	if options.Settings.Replica == "" {
		hostname, _ := os.Hostname()
		options.Settings.Replica = strings.ToLower(hostname)
	}
	if err := options.Settings.Check(); err != nil {
		return usageError(err)
	}
	if options.Dynamic, err = dynamic.NewForConfig(cluster.config); err != nil {
		return usageError(fmt.Errorf("--kubeconfig: %w", err))
	}
	if options.Listener, err = f.listen("--port", f.port); err != nil {
		return err
	}
	if options.MetricsListener, err = f.listen("--metrics-port", f.metricsPort); err != nil {
		_ = options.Listener.Close()
		return err
	}
	log := logging.New(process.Stderr, format)
	logging.CaptureKlog(log)
	options.Log = log
	return gracefuldrain.Run(ctx, options)
}

func (f *gracefulDrainFlags) listen(flag string, port uint16) (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(f.host, strconv.Itoa(int(port))))
	if err != nil {
		return nil, usageError(fmt.Errorf("%s: %w", flag, err))
	}
	return listener, nil
}
