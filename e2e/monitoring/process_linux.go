package monitoring

import "syscall"

// diesWithParent covers a test binary that ends without its clean-ups.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
