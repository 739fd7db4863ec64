// Package cli holds the cobra commands. It only wires; the work is done elsewhere.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/noderota/noderota/internal/settings"
	"github.com/noderota/noderota/internal/settings/input"
)

// Process is what a command gets from the operating system.
type Process struct {
	// Args starts with the program's name.
	Args []string
	// Env holds KEY=value items.
	Env            []string
	Stdout, Stderr io.Writer
	// Stdin is for the command of `noderota run`. It may be nil.
	Stdin *os.File
}

// Run runs one command line and returns its exit code.
func Run(ctx context.Context, process Process) int {
	root := newRoot(process)
	started := false
	for _, command := range root.Commands() {
		if run := command.RunE; run != nil {
			command.RunE = func(c *cobra.Command, args []string) error {
				started = true
				return run(c, args)
			}
		}
	}
	err := root.ExecuteContext(ctx)
	if err == nil {
		return exitOK
	}
	if !started {
		err = usageError(err)
	}
	_, _ = fmt.Fprintln(process.Stderr, "noderota:", err)
	return exitCode(ctx, err)
}

func newRoot(process Process) *cobra.Command {
	root := &cobra.Command{
		Use:           "noderota",
		Short:         "Reboot and retire Kubernetes nodes, one safe turn at a time",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	if strings.HasPrefix(filepath.Base(process.Args[0]), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl noderota"}
	}
	settings.FileFlag(root.PersistentFlags())
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error { return resolveSettings(command, process) }
	root.SetArgs(process.Args[1:])
	// kubectl asks a program of this name for a plugin's completions.
	if strings.HasPrefix(filepath.Base(process.Args[0]), "kubectl_complete-") {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, process.Args[1:]...))
	}
	root.SetOut(process.Stdout)
	root.SetErr(process.Stderr)
	addGroup(root, "See what happens", newPlanCommand(process), newStatusCommand(process), newHistoryCommand(process), newReportCommand(process))
	addGroup(root, "Steer a roll",
		writing(process, newPauseCommand(process)), writing(process, newResumeCommand(process)), writing(process, newSkipCommand(process)),
		writing(process, newRebootCommand(process)), writing(process, newUnlockCommand(process)))
	addGroup(root, "Take nodes out for other work",
		writing(process, newHoldCommand(process)), writing(process, newReleaseCommand(process)), writing(process, newRunCommand(process)),
		writing(process, newDrainCommand(process)))
	addGroup(root, "Use in a pipeline", newWaitCommand(process), writing(process, newPrepullCommand(process)))
	addGroup(root, "Run by the chart", newAgentCommand(process), newGracefulDrainCommand(process), writing(process, newCleanupCommand(process)))
	root.AddCommand(newVersionCommand(process))
	for _, command := range root.Commands() {
		command.SetUsageFunc(showUsage)
		// The agent's flags keep their text, so that one refusal can name every bad value.
		if !settings.IsAgent(command.Flags()) {
			input.UseParsers(command.Flags())
		}
	}
	return root
}

// addGroup has the help show the commands under one job.
func addGroup(root *cobra.Command, job string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: job, Title: job + ":"})
	for _, command := range commands {
		command.GroupID = job
	}
	root.AddCommand(commands...)
}
