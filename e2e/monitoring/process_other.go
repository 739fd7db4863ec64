//go:build !linux

package monitoring

import "syscall"

func diesWithParent() *syscall.SysProcAttr { return nil }
