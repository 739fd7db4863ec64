package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// stampedVersion is set by the linker, and never at run time.
var stampedVersion string

type buildFacts struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func newVersionCommand(process Process) *cobra.Command {
	command := &cobra.Command{
		Use:   "version",
		Short: "Print the version of this program",
		Example: `  noderota version
  noderota version -o json`,
		Args: cobra.NoArgs,
	}
	output := addOutputFlag(command)
	command.RunE = func(*cobra.Command, []string) error {
		build, _ := debug.ReadBuildInfo()
		facts := buildFacts{Version: versionOf(stampedVersion, build), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
		if output.json {
			return writeJSON(process.Stdout, facts)
		}
		_, err := fmt.Fprintf(process.Stdout, "noderota %s (%s, %s)\n", facts.Version, facts.Go, facts.Platform)
		return err
	}
	return command
}

// versionOf falls back on the module's version, which is all that "go install" leaves.
func versionOf(stamped string, build *debug.BuildInfo) string {
	module := ""
	if build != nil && build.Main.Version != "(devel)" {
		module = build.Main.Version
	}
	return strings.TrimPrefix(cmp.Or(stamped, module, "unknown"), "v")
}
