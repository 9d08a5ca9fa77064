#!/usr/bin/env bash
# Puts promtool in .toolchain/tools/bin, without root. conda-forge's Prometheus comes without it, so
# it is taken from the system's apt sources. Where there are none, the tests that need it skip.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

readonly target=$PWD/.toolchain/tools/bin/promtool
[[ -x $target ]] || command -v promtool >/dev/null || ! command -v apt-get >/dev/null && exit 0

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial
apt() { apt-get -qq -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work" -o APT::Sandbox::User="$(id -un)" "$@"; }

if apt update && { apt download promtool 2>/dev/null || apt download prometheus; }; then
  dpkg-deb --extract ./*.deb unpacked
  install unpacked/usr/bin/promtool "$target"
else
  echo "Could not fetch promtool, so the tests that need it will be skipped." >&2
fi
