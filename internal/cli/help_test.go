package cli

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func helpOf(t *testing.T, args ...string) string {
	var out strings.Builder
	if code := Run(t.Context(), Process{Args: slices.Concat([]string{"noderota"}, args, []string{"--help"}), Stdout: &out, Stderr: &out}); code != 0 {
		t.Fatalf("exit code %d: %s", code, &out)
	}
	return out.String()
}

func TestTheHelpHasEveryCommandUnderAJob(t *testing.T) {
	_, others, _ := strings.Cut(helpOf(t), "Additional Commands:")
	if names := regexp.MustCompile(`(?m)^  ([a-z-]+) {2}`).FindAllString(others, -1); strings.Join(strings.Fields(strings.Join(names, "")), " ") != "completion help version" {
		t.Errorf("these have no job: %q", names)
	}
}

func TestACommandsOwnFlagsComeBeforeKubectls(t *testing.T) {
	own, kubectls, _ := strings.Cut(helpOf(t, "status"), "as in kubectl:")
	if !strings.Contains(own, " --watch  ") || !strings.Contains(own, " --config ") || strings.Contains(own, "--token") || !strings.Contains(kubectls, "--token") {
		t.Errorf("%s\n---\n%s", own, kubectls)
	}
}

func TestTheAgentsHelpHasADozenFlagsFirstAndEveryFlagOnce(t *testing.T) {
	help := helpOf(t, "agent")
	first, _, _ := strings.Cut(help, "General:")
	if flags := regexp.MustCompile(`(?m)^ +--`).FindAllString(first, -1); len(flags) != 12 {
		t.Errorf("%d flags come first:\n%s", len(flags), first)
	}
	newAgentCommand(Process{}).Flags().VisitAll(func(flag *pflag.Flag) {
		if times := len(regexp.MustCompile(`(?m)^ +(-\w, )?--`+flag.Name+`[ \[]`).FindAllString(help, -1)); times != 1 && !flag.Hidden {
			t.Errorf("--%s is shown %d times", flag.Name, times)
		}
	})
}
