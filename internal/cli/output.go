package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/noderota/noderota/internal/cli/progress"
)

// outputFlag is -o: text for people, or JSON for programs.
type outputFlag struct {
	json bool
}

func addOutputFlag(command *cobra.Command) *outputFlag {
	output := &outputFlag{}
	command.Flags().VarP(output, "output", "o", "text or json")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp)))
	return output
}

func (o *outputFlag) Type() string { return "format" }

func (o *outputFlag) String() string {
	if o.json {
		return "json"
	}
	return "text"
}

func (o *outputFlag) Set(text string) error {
	format := strings.ToLower(strings.TrimSpace(text))
	if format != "text" && format != "json" {
		return errors.New("want text or json")
	}
	o.json = format == "json"
	return nil
}

// view shows progress on standard output, or on standard error where JSON needs the former for itself.
func (o *outputFlag) view(process Process) *progress.View {
	if o.json {
		return progress.New(process.Stderr, process.Env)
	}
	return progress.New(process.Stdout, process.Env)
}

// writeJSON writes one indented document.
func writeJSON[T any](out io.Writer, document T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}

func warn(process Process, text string) {
	_, _ = fmt.Fprintln(process.Stderr, "noderota: warning:", text)
}
