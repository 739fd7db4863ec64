#!/usr/bin/env bash
# tools.sh FOLDER: installs what the tests and linters need from conda-forge into FOLDER/bin.
set -euo pipefail
folder=${1:?the folder to install into}

# install PREFIX PACKAGE...
install() {
  local prefix=$1 stamp=$1/noderota-packages verb=create
  shift
  [[ ! -f $stamp || $(<"$stamp") != "$*" ]] || return 0
  command -v micromamba >/dev/null || { echo "micromamba is needed to install: $*" >&2; exit 1; }
  [[ ! -d $prefix/conda-meta ]] || verb=install
  micromamba "$verb" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
  echo "$*" >"$stamp"
}

install "$folder" kubernetes-server=1.34.3 kubernetes-node=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16 \
  kubernetes-helm=4.2.0 opentofu=1.11.5 terraform=1.15.5 golangci-lint=2.12.2 goreleaser=2.11.2 actionlint=1.7.12

# Helm before 3.19 cleans up after a failed hook differently, and before 3.18.5 it has another schema validator.
install "$folder/helm3" kubernetes-helm=3.17.3
ln -sfn ../helm3/bin/helm "$folder/bin/helm3"
