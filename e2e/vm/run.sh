#!/bin/bash
# run.sh SUITE COMMAND...: starts a cluster whose one node is Debian SUITE in qemu, and runs the command beside
# the control plane. It needs root, bin/ from "make build", and the programs of "make tools" on the PATH.
. "$(dirname "$0")/lib.sh"

(($# >= 2)) || die "usage: run.sh SUITE COMMAND..."
((EUID == 0)) || die "the VM suite needs root"
[[ $(uname -m) == x86_64 ]] || die "the guest runs this machine's kubelet and noderota, so it must be x86-64"
suite=$1
shift

missing=()
for package in qemu-system-x86 mmdebstrap debian-archive-keyring buildah openssh-client e2fsprogs iproute2 openssl; do
  [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
if ((${#missing[@]})); then
  apt-get update --quiet
  DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet --no-install-recommends "${missing[@]}"
fi

cache=${XDG_CACHE_HOME:-$HOME/.cache}/noderota/vm
export GUEST_ROOT=$cache/$suite/root WORK=$cache/work
mkdir -p "$WORK"
"$VM/build-root.sh" "$suite" "$GUEST_ROOT"

LOGS=$(mktemp -d "${E2E_DIR:-/var/tmp}/noderota-vm.XXXXXX")
export LOGS
trap 'if (($?)); then log "logs are in $LOGS"; else rm -rf "$LOGS"; fi' EXIT
trap 'exit 130' INT TERM HUP
# However this script ends, the kernel ends the namespaces, and with them every process, address and file of the run.
# In the background, since bash runs no trap while it waits for a command in the foreground.
setpriv --pdeathsig KILL unshare --net --mount --pid --fork --kill-child --mount-proc "$VM/up.sh" "$@" <&0 &
wait $!
