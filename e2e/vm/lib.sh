# shellcheck shell=bash disable=SC2034
# Settings and helpers of the scripts here.
set -euo pipefail
VM=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# These addresses exist only in the run's own network namespace. The API server has the address
# and port of the Service `kubernetes`, so pods reach it without kube-proxy.
GATEWAY=10.99.0.1 NODE_IP=10.99.0.11 API_IP=10.96.0.1 POD_CIDR=10.244.1.0/24

die() { echo "error: $*" >&2; exit 1; }
log() { printf '[%4ds] %s\n' "$SECONDS" "$*" >&2; }

# wait_for SECONDS COMMAND...
wait_for() {
  local end=$((SECONDS + $1))
  shift
  until "$@" &>/dev/null; do
    ((SECONDS < end)) || die "timed out waiting for: $*"
    sleep 2
  done
}
