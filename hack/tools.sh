#!/usr/bin/env bash
# tools.sh FOLDER: installs what the tests and linters need from conda-forge into FOLDER/bin.
set -euo pipefail
folder=${1:?the folder to install into}

packages=(
  kubernetes-server=1.34.3 kubernetes-node=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16
  kubernetes-helm=4.2.0 opentofu=1.11.5 golangci-lint=2.12.2 goreleaser=2.11.2 actionlint=1.7.12
)
stamp=$folder/noderota-packages
[[ ! -f $stamp || $(<"$stamp") != "${packages[*]}" ]] || exit 0

command -v micromamba >/dev/null || { echo "micromamba is needed to install: ${packages[*]}" >&2; exit 1; }
verb=create
[[ ! -d $folder/conda-meta ]] || verb=install
micromamba "$verb" --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "${packages[@]}"
echo "${packages[*]}" >"$stamp"
