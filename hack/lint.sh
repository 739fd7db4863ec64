#!/usr/bin/env bash
# Lints all that is not Go.
set -euo pipefail
cd "$(dirname "$0")/.."

git ls-files -z '*.sh' .ci/run 'e2e/cluster/namespaces/node/*' |
  xargs -0 shellcheck --external-sources --source-path=e2e/cluster/namespaces --severity=warning
helm lint --strict --quiet charts/noderota
for folder in deploy deploy/logind deploy/signal; do kubectl kustomize "$folder" >/dev/null; done
promtool check rules --lint-fatal deploy/monitoring/rules.yaml
tofu fmt -check -diff -recursive deploy
actionlint .github/workflows/*.yaml

flags=$(sed -n 's/^export GOFLAGS := //p' Makefile)
if ! grep -qF -- "go build $flags " Dockerfile; then
  echo "The Dockerfile must build with the Makefile's GOFLAGS, or make e2e compiles everything again: $flags" >&2
  exit 1
fi

# goreleaser wants a GitHub remote, which a checkout need not have.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git -C "$scratch" init --quiet
git -C "$scratch" remote add origin https://github.com/noderota/noderota
config=$PWD/.goreleaser.yaml
(cd "$scratch" && goreleaser check "$config")
