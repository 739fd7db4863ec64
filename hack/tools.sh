#!/usr/bin/env bash
# tools.sh FOLDER GROUP...: puts the programs of each group into FOLDER/bin, without root.
set -euo pipefail
mkdir -p "${1:?the folder to install into}/bin"
folder=$(cd "$1" && pwd)
shift

# The tests and the linters both need these.
group_common() {
  any promtool debian:prometheus debian:promtool
  pinned helm conda:kubernetes-helm=4.2.0 go:helm.sh/helm/v4@v4.2.0:cmd/helm
  pinned tofu conda:opentofu=1.11.5 go:github.com/opentofu/opentofu@v1.11.5:cmd/tofu
}

# The lab fetches its own control plane. What can be built from Go modules comes last,
# so that a program that cannot be had ends the run before minutes have been spent.
group_test() {
  any dbus-daemon conda:dbus=1.16.2 debian:dbus-daemon
  any chromium debian:chromium,chromium-common,fonts-dejavu-core:usr/lib/chromium/chromium
  any ansible-playbook conda:ansible-core=2.20.3 debian:ansible-core
  any prometheus debian:prometheus conda:prometheus=2.34.0
  # Debian's package does not run from another folder.
  any prometheus-alertmanager go:github.com/prometheus/alertmanager@v0.28.1:cmd/alertmanager
  # Helm before 3.19 cleans up after a failed hook differently, and before 3.18.5 it has another schema validator.
  pinned helm3 conda:kubernetes-helm=3.17.3:helm go:helm.sh/helm/v3@v3.17.3:cmd/helm
  # Later releases of Terraform cannot be built from their published module.
  pinned terraform conda:terraform=1.15.5 go:github.com/hashicorp/terraform@v1.5.7:.
}

group_race() {
  any "$(go env CC)" conda:gcc=14
}

group_lint() {
  any shellcheck debian:shellcheck conda:shellcheck=0.11.0
  pinned golangci-lint conda:golangci-lint=2.12.2
  pinned goreleaser conda:goreleaser=2.11.2
  pinned actionlint conda:actionlint=1.7.12
  pinned kubectl conda:kubernetes-client=1.34.3
}

group_cluster() {
  local program
  for program in kube-apiserver kube-controller-manager kube-scheduler; do pinned "$program" conda:kubernetes-server=1.34.3; done
  for program in kubelet kube-proxy; do pinned "$program" conda:kubernetes-node=1.34.3; done
  pinned kubectl conda:kubernetes-client=1.34.3
  pinned etcd conda:etcd=3.4.16
}

# any PROGRAM SOURCE...: the machine's own program will do.
any() { command -v "$1" >/dev/null || pinned "$@"; }

# pinned PROGRAM SOURCE...: takes the program from the first source that works. A source is KIND:WHAT[:PATH].
pinned() {
  local program=$1 stamp=$folder/installed/$1 source kind what path
  shift
  [[ ! -x $folder/bin/$program || ! -f $stamp || $(<"$stamp") != "$*" ]] || return 0
  for source; do
    IFS=: read -r kind what path <<<"$source"
    if "from_$kind" "$program" "$what" "$path"; then
      mkdir -p "$folder/installed"
      echo "$*" >"$stamp"
      return
    fi
  done
  echo "Cannot get $program: put it on PATH (or in $folder/bin), or make one of its sources work: $*." >&2
  exit 1
}

# from_conda PROGRAM PACKAGE=VERSION [ITS NAME THERE]
from_conda() {
  local prefix=$folder/conda/${2/=/-} program
  command -v micromamba >/dev/null || return
  program=$prefix/bin/${3:-$1}
  if [[ ! -f $prefix/.complete ]]; then
    echo "Installing $2 from conda-forge."
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$2" || return
    touch "$prefix/.complete"
  fi
  [[ -x $program ]] && ln -sfn "$program" "$folder/bin/$1"
}

# from_go PROGRAM MODULE@VERSION PACKAGE. "go install" refuses a module that has replace directives.
from_go() {
  local source
  echo "Building $2. This happens once and takes minutes."
  go -C / mod download "$2" && source=$(go -C / list -m -f '{{.Dir}}' "$2") && rm -f "$folder/bin/$1" &&
    CGO_ENABLED=0 GOWORK=off go -C "$source" build -ldflags='-s -w' -o "$folder/bin/$1" "./$3"
}

# from_debian PROGRAM PACKAGE,... [ITS PATH THERE]: unpacks the packages, and those of their dependencies that the machine lacks.
from_debian() {
  local root=$folder/debian/$1 archive libraries start
  command -v apt-get >/dev/null || return
  echo "Unpacking $2 from the system's package archive."
  rm -rf "$root" "$folder/apt/archives" "${folder:?}/bin/$1"
  mkdir -p "$root" "$folder"/apt/{lists,archives}/partial
  [[ -n ${apt_is_current:-} ]] || own_apt update || return
  apt_is_current=yes
  # shellcheck disable=SC2086 # one argument for each package
  own_apt install --download-only --reinstall --no-install-recommends ${2//,/ } || return
  for archive in "$folder"/apt/archives/*.deb; do dpkg-deb --extract "$archive" "$root" || return; done
  rm -rf "$folder/apt/archives"
  libraries=$(find "$root" -path '*/lib/*-linux-*' -name '*.so*' -printf '%h\n' | sort -u | paste -sd:)
  start=$(printf %q "$root/${3:-usr/bin/$1}")
  [[ -x $root/${3:-usr/bin/$1} ]] || return
  [[ $2 != ansible-core ]] || start="python3 $start"
  {
    echo '#!/usr/bin/env bash'
    printf 'export LD_LIBRARY_PATH=%q PYTHONPATH=%q PATH=$PATH:%q XDG_DATA_HOME=%q\n' "$libraries" "$root/usr/lib/python3/dist-packages" "$root/usr/bin" "$root/usr/share"
    [[ ! -f $root/etc/fonts/fonts.conf ]] || printf 'export FONTCONFIG_PATH=%q\n' "$root/etc/fonts"
    echo "exec $start \"\$@\""
  } >"$folder/bin/$1"
  chmod +x "$folder/bin/$1"
}

# own_apt has its own lists and cache, so it needs no root and leaves the machine's alone.
own_apt() {
  apt-get --yes -qq -o Dir::State::Lists="$folder/apt/lists" -o Dir::Cache="$folder/apt" -o Dir::Cache::Archives="$folder/apt/archives" \
    -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)" "$@"
}

export PATH=$folder/bin:$PATH
for group; do "group_$group"; done
