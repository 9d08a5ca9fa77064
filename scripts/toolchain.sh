#!/usr/bin/env bash
# Installs environment.yml in .toolchain/env, unless that is up to date.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

readonly micromamba_release=2.3.2-0
readonly micromamba_sha256=ffc3cb8d52d4d6b354bdbb979c407719c485392b74e462cbd50811aa88e58f85
readonly prefix=$PWD/.toolchain/env
readonly stamp=.toolchain/installed

# An environment cannot be moved, so its path is part of what must match.
wanted=$(echo "$prefix" && cat environment.yml)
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

echo "Installing the toolchain in .toolchain/env with $(basename "$installer") (about 3 GB)" >&2
rm -rf "$prefix" "$stamp" build/build.ninja build/CMakeCache.txt
CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
  "$installer" env create --quiet --prefix "$prefix" --file environment.yml >&2
echo "$wanted" >"$stamp"
