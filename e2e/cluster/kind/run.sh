#!/usr/bin/env bash
# run.sh COMMAND...: starts a kind cluster from KIND_CONFIG, pushes the Dockerfile's image, runs the
# command, and deletes the cluster however that ends. Needs Linux, Docker, kind, and sudo for routes to the pods.
set -euo pipefail
repository=$(cd "$(dirname "$0")/../../.." && pwd)
: "${KIND_CONFIG:?set KIND_CONFIG to a file of kind-configs/}"

export KIND_CLUSTER=noderota-e2e-$$
registry=$KIND_CLUSTER-registry
work=$(mktemp -d)
export KUBECONFIG=$work/kubeconfig
routes=()

finish() {
  local route
  for route in "${routes[@]}"; do sudo ip route del "$route" || true; done
  kind delete cluster --name "$KIND_CLUSTER"
  docker rm --force --volumes "$registry" >/dev/null || true
  rm -rf "$work"
}
trap finish EXIT
trap 'exit 130' INT TERM HUP

kind create cluster --name "$KIND_CLUSTER" --config "$KIND_CONFIG" --wait 5m
export KIND_REGISTRY=127.0.0.1:${KIND_REGISTRY_PORT:-5001}
docker run --detach --name "$registry" --network kind --publish "$KIND_REGISTRY:5000" registry:2 >/dev/null

for node in $(kind get nodes --name "$KIND_CLUSTER"); do
  # kind's own policy restarts a node only once.
  docker update --restart unless-stopped "$node" >/dev/null
  docker exec "$node" mkdir -p /etc/containerd/certs.d/registry.test
  printf 'server = "%s"\n[host."%s"]\n' "http://$registry:5000"{,} |
    docker exec --interactive "$node" cp /dev/stdin /etc/containerd/certs.d/registry.test/hosts.toml
done

# Tests send requests straight to pods, as a load balancer does.
while read -r pods address; do
  sudo ip route add "$pods" via "$address"
  routes+=("$pods")
done < <(kubectl get nodes -o jsonpath='{range .items[*]}{.spec.podCIDR} {.status.addresses[?(@.type=="InternalIP")].address}{"\n"}{end}')

docker pull --quiet busybox:1
docker tag busybox:1 localhost/busybox:1
docker tag busybox:1 "$KIND_REGISTRY/busybox:1"
docker build --build-arg VERSION=e2e --tag "$KIND_REGISTRY/noderota:e2e" "$repository"
docker push --quiet "$KIND_REGISTRY/busybox:1"
docker push --quiet "$KIND_REGISTRY/noderota:e2e"

E2E_CLUSTER=kind "$@"
