#!/bin/bash
# build-root.sh SUITE FOLDER: installs Debian into the folder, unless that is done. Only this step uses the network.
. "$(dirname "$0")/lib.sh"
suite=$1 root=$2

packages=linux-image-cloud-amd64,initramfs-tools,systemd-sysv,udev,dbus,polkitd,apparmor,kexec-tools,kmod
packages+=,containerd,runc,containernetworking-plugins,iptables,iproute2,openssh-server,procps,busybox-static
[[ ! -d $root || $(cat "$root.packages" 2>/dev/null) != "$packages" ]] || exit 0

log "installing Debian $suite into $root"
rm -rf --one-file-system "$root" "$root.packages"
mkdir -p "$root"
# Its own PID namespace keeps package scripts away from this machine's processes.
# shellcheck disable=SC2016 # mmdebstrap sets $1
setpriv --pdeathsig KILL unshare --pid --fork --kill-child --mount-proc \
  mmdebstrap --mode=root --variant=apt --include="$packages" --dpkgopt=force-unsafe-io \
  --aptopt='Acquire::Check-Valid-Until "false"' --aptopt='Acquire::Check-Date "false"' \
  --setup-hook='mkdir -p "$1/etc/initramfs-tools/conf.d"' \
  --setup-hook='printf "MODULES=list\nBUSYBOX=n\nRESUME=none\n" >"$1/etc/initramfs-tools/conf.d/vm"' \
  --setup-hook='printf "virtio_pci\nvirtio_blk\next4\n" >"$1/etc/initramfs-tools/modules"' \
  "$suite" "$root" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} </dev/null &>"$root.log" || die "see $root.log"
echo "$packages" >"$root.packages"
