package cluster

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"syscall"
)

// No server has a fixed port among these. Five streams and their health checks take four minutes to use them all.
const firstSourcePort, sourcePorts = 32768, 32768

var sourcePortsTaken atomic.Int64

// dialFromNextPort does not let the kernel choose, which soon repeats a port. A node's connection tracking
// remembers for two minutes where it sent an unanswered request, and sends the next from that port to the same dead pod.
func dialFromNextPort(ctx context.Context, network, address string) (net.Conn, error) {
	for {
		port := firstSourcePort + int(sourcePortsTaken.Add(1)%sourcePorts)
		dialer := net.Dialer{LocalAddr: &net.TCPAddr{Port: port}}
		if connection, err := dialer.DialContext(ctx, network, address); !errors.Is(err, syscall.EADDRINUSE) {
			return connection, err
		}
	}
}
