#!/bin/bash
# Packs the cached root, the files under guest/, the kubelet and this run's keys into a fresh disk.
. "$(dirname "$0")/lib.sh"
root=$WORK/root

put() { install -D -m "${2:-644}" /dev/stdin "$root/$1"; }
unit() { ln -sfn "$2" "$root/etc/systemd/system/$1"; }

cp -a "$GUEST_ROOT" "$root"
cp -R "$VM/guest/." "$root/"
put usr/local/bin/kubelet 755 <"$(command -v kubelet)"
for file in ca.crt kubelet.{crt,key,kubeconfig}; do put "etc/kubernetes/$file" 600 <"$WORK/pki/$file"; done
put root/.ssh/authorized_keys 600 <"$WORK/pki/ssh.pub"
put etc/ssh/vm_key 600 <"$WORK/pki/ssh-host"
printf 'HostKey /etc/ssh/vm_key\nUsePAM no\n' | put etc/ssh/sshd_config.d/vm.conf # no logind sessions
echo vm1 | put etc/hostname
printf '127.0.0.1 localhost\n%s vm1\n' $NODE_IP | put etc/hosts
put etc/resolv.conf </dev/null
openssl rand -hex 16 | put etc/machine-id
echo '/dev/vda / ext4 defaults 0 0' | put etc/fstab
printf '[Match]\nName=eth0\n[Network]\nAddress=%s/24\nGateway=%s\n' $NODE_IP $GATEWAY | put etc/systemd/network/eth0.network
put etc/cni/net.d/10-pods.conflist <<JSON
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
  "ipam": {"type": "host-local", "subnet": "$POD_CIDR", "dataDir": "/run/cni-ipam"}}]}
JSON
# Fixed addresses let qemu reuse translated code; the rest spares the emulated CPU too.
printf 'net.ipv4.ip_forward=1\nkernel.randomize_va_space=0\n' | put etc/sysctl.d/vm.conf
printf '[Manager]\nDefaultEnvironment=GOGC=400 GODEBUG=asyncpreemptoff=1\nDefaultTimeoutStartSec=10min\n' |
  put etc/systemd/system.conf.d/vm.conf
for name in apt-daily{,-upgrade}.timer e2scrub_{all.timer,reap.service} {serial-getty@ttyS0,getty@tty1,getty-static}.service; do
  unit "$name" /dev/null
done
# The kubelet's shutdownGracePeriod.
printf '[Login]\nInhibitDelayMaxSec=180\n' | put etc/systemd/logind.conf.d/vm.conf
unit multi-user.target.wants/systemd-networkd.service /lib/systemd/system/systemd-networkd.service
for name in kubelet note-boot; do unit "multi-user.target.wants/$name.service" "../$name.service"; done

mke2fs -q -t ext4 -d "$root" "$WORK/disk.raw" 4G >/dev/null
rm -rf "$root"
