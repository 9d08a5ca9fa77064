#!/usr/bin/env bash
# Adds libcsv, which conda-forge lacks, to .toolchain/env. It comes from the system's apt sources,
# without root. Where that fails, CMake looks for the system's own.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

readonly prefix=$PWD/.toolchain/env
[[ ! -f $prefix/include/csv.h ]] && command -v apt-get >/dev/null || exit 0

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial"
cd "$work"
apt() {
  apt-get -qq -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work" -o Debug::NoLocking=true \
    -o APT::Sandbox::User="$(id -un)" -o Acquire::Retries=3 "$@"
}
apt update || echo "Going on with the sources that answered." >&2
if ! apt download libcsv3 libcsv-dev; then
  echo "Could not fetch libcsv, so the build will look for the system's." >&2
  exit 0
fi
for archive in ./*.deb; do dpkg-deb --extract "$archive" root; done
find root -name 'libcsv.so*' -exec cp --no-dereference {} "$prefix/lib" \;
install -D -m 644 root/usr/share/doc/libcsv3/copyright "$prefix/share/licenses/libcsv/copyright"
cp /usr/share/common-licenses/LGPL-2.1 "$prefix/share/licenses/libcsv" || true
cp root/usr/include/csv.h "$prefix/include"
