#!/usr/bin/env bash
# Puts the programs that judge the PKCS#11 module in .toolchain/pkcs11/judges, without root. Those that
# conda-forge lacks come from the system's apt sources, with the libraries that the system lacks, and
# are unpacked in .toolchain/pkcs11/debian. Where there is no apt, the tests look on the PATH.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

scripts/toolchain.sh tests/pkcs11.yml pkcs11
prefix=$(realpath .toolchain/pkcs11)
readonly prefix judges=$prefix/judges root=$prefix/debian
readonly lib=$root/usr/lib/x86_64-linux-gnu
# openssl and nginx are the builds that go with the engine and the provider.
readonly packages=(libengine-pkcs11-openssl libsofthsm2 nginx opensc openssl osslsigncode softhsm2)
readonly programs=(nginx openssl osslsigncode pkcs11-tool softhsm2-util)

wanted=$(sha256sum <scripts/pkcs11-judges.sh)
[[ -f $root/installed && $(<"$root/installed") == "$wanted" ]] && exit 0

mkdir -p "$judges"
ln -sf ../bin/{certtool,p11-kit,p11tool,ssh-keygen} "$judges"
command -v apt-get >/dev/null || exit 0

echo "Unpacking ${packages[*]} and pkcs11-provider in .toolchain/pkcs11/debian" >&2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists,archives}/partial
apt() {
  apt-get -qq -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work" -o Dir::Cache::Archives=archives \
    -o Dir::Etc::SourceList="$work/sources.list" -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)" "$@"
}
fetch() { apt install --download-only --reinstall --no-install-recommends "$@" >/dev/null; }
# shellcheck disable=SC2016 # apt fills in the format.
mirror_of() { apt indextargets --no-release-info --format '$(REPO_URI)' "Release: $1" | sed -n 1p; }

# Debian 12 has the provider only among its backports, which are on the same mirror.
cp /etc/apt/sources.list "$work" 2>/dev/null || touch "$work/sources.list"
mirror=$(mirror_of bookworm)
if [[ $mirror && ! $(mirror_of bookworm-backports) ]]; then
  printf '\ndeb %s bookworm-backports main\n' "$mirror" >>"$work/sources.list"
fi

apt update || echo "Going on with the sources that answered." >&2
if ! fetch "${packages[@]}"; then
  echo "Could not fetch them, so the tests will look for them on the PATH." >&2
  exit 0
fi
fetch pkcs11-provider || echo "Could not fetch pkcs11-provider, so its tests will be skipped." >&2

rm -rf "$root"
for archive in "$work"/archives/*.deb; do dpkg-deb --extract "$archive" "$root"; done
for program in "${programs[@]}"; do
  rm -f "$judges/$program"
  # apt fetches nothing for a package that is installed in a version that its sources lack.
  unpacked=$(PATH=$root/usr/bin:$root/usr/sbin command -v "$program") || continue
  {
    echo '#!/usr/bin/env bash'
    printf 'export LD_LIBRARY_PATH=%q OPENSSL_ENGINES=%q\n' "$lib" "$lib/engines-3"
    [[ ! -d $lib/ossl-modules ]] || printf 'export OPENSSL_MODULES=%q\n' "$lib/ossl-modules"
    printf 'exec %q "$@"\n' "$unpacked"
  } >"$judges/$program"
  chmod +x "$judges/$program"
done
ln -sf ../debian/usr/lib/x86_64-linux-gnu/softhsm/libsofthsm2.so "$prefix/lib"
# Without the provider, the next run tries again.
[[ ! -f $lib/ossl-modules/pkcs11.so ]] || echo "$wanted" >"$root/installed"
