package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/noderota/noderota/internal/settings"
)

// showUsage keeps a command's own flags apart from those that find the cluster, which are many and the same everywhere.
func showUsage(command *cobra.Command) error {
	usage := "Usage:\n  " + command.UseLine() + "\n"
	if command.HasExample() {
		usage += "\nExamples:\n" + command.Example + "\n"
	}
	flags := flagHelp
	if settings.IsAgent(command.Flags()) {
		flags = settings.AgentHelp
	}
	_, err := fmt.Fprint(command.OutOrStderr(), usage, flags(command.Flags()))
	return err
}

func flagHelp(flags *pflag.FlagSet) string {
	own, connection, kubectls := new(pflag.FlagSet), new(pflag.FlagSet), new(pflag.FlagSet)
	addClusterFlags(kubectls)
	own.SortFlags, connection.SortFlags = true, true
	flags.VisitAll(func(flag *pflag.Flag) {
		if kubectls.Lookup(flag.Name) != nil && flag.Name != "namespace" {
			connection.AddFlag(flag)
		} else {
			own.AddFlag(flag)
		}
	})
	help := "\nFlags:\n" + own.FlagUsages()
	if connection.HasFlags() {
		help += "\nTo find the cluster, as in kubectl:\n" + connection.FlagUsages()
	}
	return help
}
