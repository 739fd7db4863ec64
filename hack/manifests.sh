#!/usr/bin/env bash
# Renders deploy/ from the chart. With --check it changes nothing, and fails if deploy/ differs.
set -euo pipefail
cd "$(dirname "$0")/.."

out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT

# render FILE [helm options]. The Kubernetes version is fixed so that every Helm gives the same bytes.
render() {
  local file=$out/$1
  shift
  mkdir -p "$(dirname "$file")"
  {
    echo "# Rendered from charts/noderota by 'make manifests'. Do not edit."
    helm template noderota charts/noderota --namespace kube-system --kube-version 1.34.0 --no-hooks "$@" |
      sed -e '/^# Source: /d' -e '/app.kubernetes.io\/managed-by: Helm/d' -e '/^$/d'
  } >"$file"
}

render noderota.yaml
render signal/noderota.yaml --set configuration.rebootMethod=signal
render logind/noderota.yaml --set configuration.rebootMethod=logind
render monitoring/prometheus-operator.yaml --set metrics.create=true,metrics.kind=PodMonitor,prometheusRule.create=true \
  --show-only templates/agent-monitor.yaml --show-only templates/prometheus-rule.yaml
cp charts/noderota/files/{rules.yaml,dashboard.json} "$out/monitoring/"

if [[ ${1:-} != --check ]]; then
  cp -R "$out/." deploy/
  exit
fi
status=0
while read -r file; do
  diff -u "deploy/$file" "$out/$file" || status=1
done < <(cd "$out" && find . -type f)
((status == 0)) || echo "deploy/ differs from the chart: run 'make manifests'" >&2
exit "$status"
