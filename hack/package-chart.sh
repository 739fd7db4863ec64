#!/usr/bin/env bash
# package-chart.sh REPOSITORY VERSION FOLDER: packs the chart, with that image as its default.
set -euo pipefail
repository=${1:?the image repository} version=${2:?the version} folder=${3:?the folder to write to}
chart=$(dirname "$0")/../charts/noderota

copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -R "$chart/." "$copy"
sed "s|^  repository: noderota\$|  repository: $repository|" "$chart/values.yaml" >"$copy/values.yaml"
helm package "$copy" --version "$version" --app-version "$version" --destination "$folder"
