#!/usr/bin/env bash
# Packs what build-release holds into dist/. Run it as `./dev package`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

suffix=$(build-release/bin/rnsign --version | cut -d' ' -f2)-linux-$(uname -m)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p dist

# Only this build has every architecture.
scripts/check-sass.sh build-release/bin/rnsignd >/dev/null

# Where each shell looks, if the folder is unpacked over /usr/local.
completions() {
  local share=$1/share
  mkdir -p "$share/bash-completion/completions" "$share/fish/vendor_completions.d"
  "$1/bin/rnsign" completions bash >"$share/bash-completion/completions/rnsign"
  "$1/bin/rnsignd" --completions bash >"$share/bash-completion/completions/rnsignd"
  "$1/bin/rnsign" completions fish >"$share/fish/vendor_completions.d/rnsign.fish"
  "$1/bin/rnsignd" --completions fish >"$share/fish/vendor_completions.d/rnsignd.fish"
}

# pack NAME COMPONENT...
pack() {
  local name=$1-$suffix component
  shift
  for component; do
    cmake --install build-release --component "$component" --prefix "$stage/$name" --strip >/dev/null
  done
  find "$stage/$name/lib" -type f -exec strip --strip-unneeded {} +
  python -B scripts/notices.py .toolchain/env "$stage/$name"
  completions "$stage/$name"
  tar --create --directory "$stage" --owner=0 --group=0 --sort=name "$name" | xz --threads=0 >"dist/$name.tar.xz"
  du -h "dist/$name.tar.xz"
}

pack rnsign programs
pack rnsign-tests programs tests
