package cli

import (
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/noderota/noderota/internal/agent"
	"github.com/noderota/noderota/internal/agent/host"
	"github.com/noderota/noderota/internal/settings"
	"github.com/noderota/noderota/internal/support/logging"
)

func newAgentCommand(process Process) *cobra.Command {
	command := &cobra.Command{
		Use:   "agent",
		Short: "Reboot this node when its sentinel asks; the DaemonSet's process",
		Long: "The agent takes the lock, checks the gates, cordons and drains its node, reboots it, and then uncordons and restores it.\n" +
			"It takes every flag and KURED_* variable of kured.",
		Example: `  noderota agent --node-id=node-1 --reboot-days=sat,sun --quorum=deployment/ingress/nginx=2
  noderota agent --node-id=node-1 --dry-run`,
		Args: func(_ *cobra.Command, args []string) error { return settings.NoArguments(args) },
	}
	settings.AgentFlags(command.Flags())
	clusterFlags := addClusterFlags(command.Flags())
	command.RunE = func(command *cobra.Command, _ []string) error {
		settings, warnings, err := settings.LoadAgent(command.Flags(), process.Env)
		if err != nil {
			return usageError(err)
		}
		log := logging.New(process.Stderr, settings.LogFormat)
		logging.CaptureKlog(log)
		cluster, err := clusterFlags.connect(process)
		if err != nil {
			return err
		}
		machine, err := host.New(settings.Host, log)
		if err != nil {
			return usageError(err)
		}
		listener, err := new(net.ListenConfig).Listen(command.Context(), "tcp", settings.MetricsAddress)
		if err != nil {
			return usageError(fmt.Errorf("--metrics-host and --metrics-port: %w", err))
		}
		for _, warning := range warnings {
			log.Warn(warning)
		}
		keepRuntimeSmall()
		build, _ := debug.ReadBuildInfo()
		options := agent.Options{Config: settings, Client: cluster.client, Host: machine, Log: log, Listener: listener, Version: versionOf(stampedVersion, build)}
		if settings.FleetLock != "" {
			if options.FleetLock, err = new(net.ListenConfig).Listen(command.Context(), "tcp", settings.FleetLock); err != nil {
				return usageError(fmt.Errorf("--fleetlock: %w", errors.Join(err, listener.Close())))
			}
		}
		if err := agent.Run(command.Context(), options); err != nil {
			return usageError(err)
		}
		return nil
	}
	return command
}

// keepRuntimeSmall fits Go's runtime to a process that mostly waits, unless its variables say otherwise.
func keepRuntimeSmall() {
	if os.Getenv("GOGC") == "" {
		// An agent allocates little, so collecting early is cheap and keeps its heap small.
		debug.SetGCPercent(33)
	}
	if os.Getenv("GOMAXPROCS") == "" {
		// Go keeps threads and caches for each core of the node.
		runtime.GOMAXPROCS(min(2, runtime.GOMAXPROCS(0)))
	}
}
