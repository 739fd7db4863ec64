#!/bin/bash
# run.sh COMMAND...: starts a cluster, pushes the Dockerfile's image, runs the command beside
# the control plane, and tears the cluster down however that ends.
# run.sh --obstacle: prints why this machine cannot do that, or nothing.
WORK=${E2E_DIR:-/var/tmp}/noderota-e2e.$$
. "$(dirname "$0")/lib.sh"

(($#)) || die "usage: run.sh COMMAND..."
[[ $1 != --obstacle ]] || { obstacle; exit; }
[[ ! -e $WORK ]] || die "$WORK is in the way"
repository=$(cd "$HERE/../../.." && pwd)

finish() {
  local status=$? node
  trap '' INT TERM HUP
  [[ -d $WORK ]] || return
  "$HERE/down.sh"
  if ((status != 0)); then
    for node in "$WORK"/nodes/*; do cp -r "$node/root/var/log" "$WORK/logs/${node##*/}" || true; done
    mv "$WORK/logs" "$WORK.logs"
    log "logs are in $WORK.logs"
  fi
  rm -rf --one-file-system "$WORK"
}
trap finish EXIT
trap 'exit 130' INT TERM HUP
# No trap sees SIGKILL, and the cluster has a session of its own.
# shellcheck disable=SC2016
setsid -f sh -c 'tail --pid="$1" -f /dev/null; [ ! -e "$WORK/cgroups" ] || "$2"' - $$ "$HERE/down.sh" </dev/null &>/dev/null

# In the background, since bash runs no trap while it waits for a command in the foreground.
step() { "$@" <&0 & wait $!; }

go -C "$repository" mod download
"$HERE/up.sh"
step "$HERE/push.sh" noderota:e2e "$repository" --build-arg GO_IMAGE=localhost/builder:1 --build-arg VERSION=e2e \
  -v "$(go env GOROOT):/usr/local/go:ro" -v "$(go env GOMODCACHE):/go/pkg/mod:ro" -v "$(go env GOCACHE):/gocache" \
  >>"$WORK/logs/images.log" 2>&1 || { tail -n 30 "$WORK/logs/images.log" >&2; die "the image did not build"; }
log "image built and pushed"
step "$HERE/in.sh" env E2E_CLUSTER=namespaces "$@"
