//go:build !linux

package lab

import "os/exec"

// tieToParent leaves the child in our process group: only Linux can end a child with its parent.
func tieToParent(*exec.Cmd) {}
