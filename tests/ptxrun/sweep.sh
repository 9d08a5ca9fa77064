#!/usr/bin/env bash
# Signs on every modelled card, with every key size and engine, and then runs the [device] tests on
# an H100, which takes every tensor shape, or on the cards that are named. Run it as `./dev test-ptx`,
# which builds the programs and sets up the tools.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

usage() {
  echo "usage: ./dev test-ptx [--cards LIST] [--bits LIST] [--engines LIST] [--only signing|device]" >&2
  exit 2
}

cards=T4,A100,L4,H100,B200 bits=1024,2048,3072,4096 engines=gpu-jeljeli,gpu-kawamura,gpu-tensor only=
device_cards=H100
while (($#)); do
  (($# >= 2)) || usage
  case $1 in
    --cards) cards=$2 device_cards=$2 ;;
    --bits) bits=$2 ;;
    --engines) engines=$2 ;;
    --only) only=$2 ;;
    *) usage ;;
  esac
  shift 2
done
[[ $only =~ ^(|signing|device)$ ]] || usage

status=0
if [[ $only != device ]]; then
  RNSIGN_PTX_CARDS=$cards RNSIGN_PTX_BITS=$bits RNSIGN_PTX_ENGINES=$engines \
    tests/system/run.sh build --verbose tests/system/test_ptx_signing.py || status=1
fi

# device_tests CARD ENGINE. Catch2's status is 4 if it skipped them all, and has then said why.
# shellcheck disable=SC2329 # xargs calls it.
device_tests() {
  local output status=0
  output=$(PTXRUN_GPUS=$1 build/ptxrun/bin/rnsign-tests "[device]$2*" 2>&1) || status=$?
  printf '== %s on the %s, in %d s\n%s\n' "$2" "$1" "$SECONDS" "$output"
  ((status == 0 || status == 4)) && [[ $output != *"ptxrun: error"* ]]
}
export -f device_tests

if [[ $only != signing ]]; then
  for card in ${device_cards//,/ }; do
    for engine in ${engines//,/ }; do echo "$card $engine"; done
  done | xargs -L 1 -P "$(nproc)" bash -c 'device_tests "$@"' bash || status=1
fi
exit $status
