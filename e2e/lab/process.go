package lab

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/noderota/noderota/e2e/poll"
)

// Process is a child that does not outlive this program.
type Process struct {
	command *exec.Cmd
	log     string
	exited  chan struct{}
}

// StartProcess starts command and appends its output to the file log, unless command.Stdout already takes that part.
func StartProcess(command *exec.Cmd, log string) (*Process, error) {
	output, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	command.Stdout, command.Stderr = cmp.Or[io.Writer](command.Stdout, output), output
	tieToParent(command)
	p := &Process{command: command, log: log, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel ties a child to the thread that started it, so that thread has to stay.
		runtime.LockOSThread()
		err := command.Start()
		started <- err
		if err == nil {
			_ = command.Wait()
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// PID is the process id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Kill ends the process and waits for it. A nil Process has ended.
func (p *Process) Kill() {
	if p != nil {
		_ = p.command.Process.Kill()
		<-p.exited
	}
}

// Until is poll.Until, but gives up when the process ends, and quotes its log.
func (p *Process) Until(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-p.exited:
			cancel()
		case <-ctx.Done():
		}
	}()
	if err := poll.Until(ctx, check); err != nil {
		return fmt.Errorf("%s: %w; its log ends:\n%s", filepath.Base(p.command.Path), err, p.LogTail())
	}
	return nil
}

// LogTail returns the end of what the process has written.
func (p *Process) LogTail() string {
	const size = 3000
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(text[max(0, len(text)-size):])
}
