#!/bin/bash
# Pushes the base images, then waits until the cluster takes pods.
. "$(dirname "$0")/../lib.sh"
require_inside

wait_for 60 curl -fsS "http://$REGISTRY/v2/"
context=$(mktemp -d -p /run)
cp "$(command -v busybox)" /etc/ssl/certs/ca-certificates.crt "$context/"
cp "$HERE/base.Dockerfile" "$context/Dockerfile"
"$HERE/push.sh" busybox:1 "$context" --target busybox >>"$WORK/logs/images.log" 2>&1
"$HERE/push.sh" pause:1 "$context" --target pause >>"$WORK/logs/images.log" 2>&1
buildah build --isolation chroot --pull-never -t localhost/builder:1 --target builder "$context" >>"$WORK/logs/images.log" 2>&1

schedulable() {
  api /api/v1/nodes | jq -e --argjson n "$NODES" '[.items[] | select(.spec.taints == null) |
    .status.conditions[] | select(.type == "Ready" and .status == "True")] | length == $n'
}
wait_for 300 schedulable
for namespace in default kube-system; do
  wait_for 60 api "/api/v1/namespaces/$namespace/serviceaccounts/default"
  wait_for 60 api "/api/v1/namespaces/$namespace/configmaps/kube-root-ca.crt"
done
