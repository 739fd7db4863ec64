// Command noderota-lab is the released noderota, except that its agent has a simulated host.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/noderota/noderota/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	switch {
	case os.Args[1] == "describe":
		must(json.NewEncoder(os.Stdout).Encode(cli.Describe()))
	case os.Args[1] == "agent":
		must(runAgent(ctx, os.Args[2:]))
	case slices.Contains(os.Args, "agent"):
		// cobra finds a command after flags too, and its agent command has the real host.
		log.Fatal("agent must be the first argument")
	default:
		os.Exit(cli.Run(ctx, cli.Process{Args: os.Args, Env: os.Environ(), Stdout: os.Stdout, Stderr: os.Stderr}))
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
