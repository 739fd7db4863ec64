#!/bin/sh
# PID 1 of a sandbox. It runs its arguments only once it is sure that it has namespaces of its own.
set -eu

[ $$ = 1 ] || { echo "the sandbox has no PID namespace of its own" >&2; exit 1; }
for kind in user pid mnt; do
	own=$(readlink "/proc/self/ns/$kind")
	case " $SANDBOX_OUTSIDE " in
	*" $own "*) echo "the sandbox shares $own with its maker" >&2; exit 1 ;;
	esac
done

mount --make-rprivate /
mount -t proc proc /proc
[ "$(readlink /proc/1/ns/pid)" = "$(readlink /proc/self/ns/pid)" ]
[ "$(readlink /proc/1/ns/mnt)" = "$(readlink /proc/self/ns/mnt)" ]

# This also hides the machine's own init and message bus, whose sockets are there.
mount --bind "$SANDBOX_DIR/run" /var/run
[ "$(readlink -f /var/run)" = /run ] || mount --bind "$SANDBOX_DIR/run" /run
mount --bind "$SANDBOX_DIR/boot_id" /proc/sys/kernel/random/boot_id
# Nor is a package manager that works on the machine this host's.
for folder in /var/lib/dpkg /var/lib/rpm /usr/lib/sysimage/rpm; do
	[ ! -d "$folder" ] || mount -t tmpfs tmpfs "$folder"
done

"$@" &
echo $! >/var/run/agent.pid
wait $!
