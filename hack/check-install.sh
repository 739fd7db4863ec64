#!/usr/bin/env bash
# Checks "go install MODULE@VERSION" from outside the checkout. The committed tree is served from a
# module proxy in a folder, so Go applies its rules for published modules, such as no replace.
set -euo pipefail
cd "$(dirname "$0")/.."
module=github.com/noderota/noderota
# A new version each time, since Go takes a version to be immutable.
version=v0.0.0-check$$x$(date +%s)

work=$(mktemp -d)
cache=$(go env GOMODCACHE)
finish() {
  chmod -R u+w "$cache/$module@$version" 2>/dev/null || true
  rm -rf "$work" "${cache:?}/$module@$version" "$cache/cache/download/$module/@v/$version".*
}
trap finish EXIT

versions=$work/proxy/$module/@v
mkdir -p "$versions"
git archive --format=zip --prefix="$module@$version/" --output="$versions/$version.zip" HEAD -- . ':!kind-configs'
git show HEAD:go.mod >"$versions/$version.mod"
echo "{\"Version\": \"$version\"}" >"$versions/$version.info"
echo "$version" >"$versions/list"

go mod download
cd "$work"
GOBIN=$work/bin GOPROXY=file://$work/proxy,$(go env GOPROXY) GONOSUMDB='*' go install "$module/cmd/noderota@$version"
said=$(bin/noderota version)
echo "$said"
[[ $said == "noderota ${version#v} "* ]]
