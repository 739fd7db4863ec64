package lab

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"syscall"
)

// These ports lie below those that the kernel hands out by itself, so no connection or listener gets one by chance.
const firstPort, portCount = 20000, 10000

// reservations are UDP sockets on the reserved ports. They keep other test programs off them, and leave TCP free.
var reservations struct {
	sync.Mutex
	sockets []net.PacketConn
}

// ReserveAddress returns a loopback address that nothing listens on, and that is the caller's until this program ends.
func ReserveAddress() (string, error) {
	reservations.Lock()
	defer reservations.Unlock()
	start := rand.IntN(portCount)
	var err error
	for i := range portCount {
		address := fmt.Sprint("127.0.0.1:", firstPort+(start+i)%portCount)
		if err = reserve(address); err == nil {
			return address, nil
		}
	}
	return "", fmt.Errorf("no port from %d to %d is free: %w", firstPort, firstPort+portCount-1, err)
}

func reserve(address string) error {
	socket, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	// A trial listener would linger in any child that is forked meanwhile, so this dials.
	if connection, err := net.Dial("tcp", address); err == nil {
		_, _ = connection.Close(), socket.Close()
		return fmt.Errorf("something listens on %s", address)
	}
	reservations.sockets = append(reservations.sockets, socket)
	return nil
}

// Listener frees its address as it closes, even while a child process still has the socket.
type Listener struct{ *net.TCPListener }

// Listen listens on a reserved address.
func Listen(address string) (*Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	return &Listener{listener.(*net.TCPListener)}, nil
}

// Close shuts the socket down, which reaches every copy of it.
func (l *Listener) Close() error {
	if socket, err := l.SyscallConn(); err == nil {
		_ = socket.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RD) })
	}
	return l.TCPListener.Close()
}
