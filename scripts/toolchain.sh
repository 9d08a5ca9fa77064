#!/usr/bin/env bash
# toolchain.sh [FILE NAME [PLATFORM]] installs a conda environment in .toolchain/NAME, unless that is
# up to date. By default that is environment.yml, in .toolchain/env.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

readonly micromamba_release=2.3.2-0
readonly micromamba_sha256=ffc3cb8d52d4d6b354bdbb979c407719c485392b74e462cbd50811aa88e58f85
readonly file=${1:-environment.yml}
[[ -f $file ]] || { echo "usage: $0 [FILE NAME [PLATFORM]]; there is no file $file" >&2 && exit 2; }
# Several checkouts may share one .toolchain through links.
prefix=$(realpath --canonicalize-missing .toolchain)/${2:-env}
readonly prefix
readonly stamp=$prefix/installed

# An environment cannot be moved, so its path is part of what must match.
wanted=$(echo "$prefix" && cat "$file")
[[ -f $stamp && $(<"$stamp") == "$wanted" ]] && exit 0

if [[ $(uname -sm) != "Linux x86_64" ]]; then
  echo "./dev sets up x86-64 Linux only. Elsewhere, use plain CMake: see docs/building.md." >&2
  exit 1
fi

download() {
  if command -v curl >/dev/null; then
    curl --fail --silent --show-error --location --connect-timeout 20 --output "$2" "$1"
  else
    wget --quiet --timeout=20 --tries=2 --output-document="$2" "$1"
  fi
}

fetch_micromamba() {
  local url=https://github.com/mamba-org/micromamba-releases/releases/download/$micromamba_release/micromamba-linux-64
  local draft=.toolchain/micromamba.download
  echo "Fetching micromamba $micromamba_release" >&2
  download "$url" $draft &&
    sha256sum --check --quiet <<<"$micromamba_sha256  $draft" &&
    chmod +x $draft && mv $draft .toolchain/micromamba
}

mkdir -p .toolchain
if ! installer=$(command -v micromamba || command -v mamba || command -v conda); then
  installer=$PWD/.toolchain/micromamba
  export MAMBA_ROOT_PREFIX=$PWD/.toolchain/cache
  if [[ ! -x $installer ]] && ! fetch_micromamba; then
    echo "Could not fetch micromamba from GitHub. Install micromamba, mamba or conda, put it on" >&2
    echo "your PATH, and run this again: https://github.com/mamba-org/micromamba-releases" >&2
    exit 1
  fi
fi

echo "Installing $file in ${prefix#"$PWD/"} with $(basename "$installer")" >&2
rm -rf "$prefix"
(($# > 0)) || rm -f build*/build.ninja build*/CMakeCache.txt
[[ -z ${3:-} ]] || export CONDA_SUBDIR=$3 CONDA_OVERRIDE_GLIBC=2.28
CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
  "$installer" env create --prefix "$prefix" --file "$file" &>"$prefix.log" || {
  tail -n 20 "$prefix.log" >&2
  exit 1
}
echo "$wanted" >"$stamp"
