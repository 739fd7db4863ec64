package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/godbus/dbus/v5"
)

const (
	busSocket = "/run/dbus/system_bus_socket"
	// busTimeout is D-Bus's usual limit for a reply.
	busTimeout = 25 * time.Second
)

// errNoBus marks a bus that is not there, or not for this container.
var errNoBus = errors.New("cannot connect to the host's D-Bus at " + busSocket)

// bus is one short conversation with the host's system bus. An idle agent keeps no connection.
type bus struct {
	ctx        context.Context
	connection *dbus.Conn
}

// service is an object on the bus, and the interface that is used.
type service struct {
	name  string
	path  dbus.ObjectPath
	iface string
}

var (
	logind       = service{"org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager"}
	systemd      = service{"org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"}
	updateEngine = service{"com.coreos.update1", "/com/coreos/update1", "com.coreos.update1.Manager"}
)

func (v view) withBus(ctx context.Context, talk func(bus) error) error {
	ctx, cancel := context.WithTimeout(ctx, busTimeout)
	defer cancel()
	connection, err := connect(ctx, v.path(busSocket))
	switch {
	case err == nil:
		defer connection.Close()
		return talk(bus{ctx, connection})
	case ctx.Err() != nil:
		return fmt.Errorf("the host's D-Bus did not answer: %w", ctx.Err())
	default:
		return fmt.Errorf("%w: %w", errNoBus, err)
	}
}

// connect does without the library's search for a bus, so that only this socket is ever reached. The connection ends with ctx.
func connect(ctx context.Context, path string) (*dbus.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err != nil {
		return nil, err
	}
	connection, err := dbus.NewConn(socket, dbus.WithContext(ctx))
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	if err := connection.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))}); err != nil {
		return nil, err
	}
	return connection, connection.Hello()
}

func (b bus) call(s service, method string, args ...any) *dbus.Call {
	return b.connection.Object(s.name, s.path).CallWithContext(b.ctx, s.iface+"."+method, 0, args...)
}

func property[T bool | string](b bus, s service, name string) (value T, err error) {
	err = b.call(service{s.name, s.path, "org.freedesktop.DBus.Properties"}, "Get", s.iface, name).Store(&value)
	return value, err
}

// replyName is the name of the error with which a call was answered, and empty if there was no such answer.
func replyName(err error) string {
	reply, _ := errors.AsType[dbus.Error](err)
	return reply.Name
}

// isOutOfSight tells a host or container that will never give the answer from one that is slow or broken.
func isOutOfSight(err error) bool {
	return errors.Is(err, errNoBus) || slices.Contains([]string{
		"org.freedesktop.DBus.Error.ServiceUnknown", "org.freedesktop.DBus.Error.NameHasNoOwner", "org.freedesktop.DBus.Error.AccessDenied",
		"org.freedesktop.systemd1.NoSuchUnit", "org.freedesktop.systemd1.UnitMasked",
	}, replyName(err))
}
