package host

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
)

func (machine) Run(ctx context.Context, args, environment []string) error {
	// The agent's settings may hold URLs with tokens, and the command's output is quoted.
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "NODEROTA_") || strings.HasPrefix(variable, "KURED_")
	})
	command, err := startOnHost(args, append(inherited, environment...))
	if err != nil {
		return fmt.Errorf("it did not start: %w", err)
	}
	switch end, err := command.wait(ctx); {
	case err != nil:
		command.kill()
		return err
	case end.code != 0:
		return fmt.Errorf("it ended with %s", end)
	}
	return nil
}
