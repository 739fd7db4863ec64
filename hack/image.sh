#!/usr/bin/env bash
# image.sh IMAGE PLATFORMS VERSION [build options]: builds one image for all platforms, with Docker
# where its engine answers and else with buildah. PUSH=1 pushes it; GO_IMAGE replaces the builder.
# Go cross-compiles, so neither needs an emulator.
set -euo pipefail
image=${1:?the image} platforms=${2:?the platforms} version=${3-}
shift 3
cd "$(dirname "$0")/.."

options=(--platform "$platforms" --build-arg "VERSION=$version" ${GO_IMAGE:+--build-arg "GO_IMAGE=$GO_IMAGE"} "$@")
if [[ ${BUILDER:-} != buildah ]] && docker info &>/dev/null; then
  output=--load
  [[ ${PUSH:-} != 1 ]] || output=--push
  docker buildx build "${options[@]}" --tag "$image" "$output" .
elif command -v buildah >/dev/null; then
  # buildah would add to the list of an earlier build.
  buildah manifest rm "$image" &>/dev/null || true
  # Older versions would run the builder for the target platform.
  options+=(--build-arg "BUILDPLATFORM=linux/$(buildah info --format '{{.host.arch}}')")
  buildah build "${options[@]}" --manifest "$image" .
  [[ ${PUSH:-} != 1 ]] || buildah manifest push --all "$image" "docker://$image"
else
  echo "make image needs a running Docker engine or buildah" >&2
  exit 1
fi
