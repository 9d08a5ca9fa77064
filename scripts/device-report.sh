#!/usr/bin/env bash
# Runs the device tests and every GPU benchmark, and writes their JSON to FOLDER. It is shipped in
# the tests' archive, beside bin/, and needs only an NVIDIA driver. The steps' time limits add up to
# less than five minutes.
set -uo pipefail

out=${1:?usage: device-report.sh FOLDER}
PATH=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)/bin:$PATH
mkdir -p "$out" || exit 1
failed=0

# step NAME SECONDS COMMAND...
step() {
  local name=$1 limit=$2 start=$SECONDS outcome=ok
  shift 2
  timeout "$limit" "$@" >"$out/$name.json" 2>"$out/$name.log" || outcome="FAILED with status $?; see $name.log"
  [[ $outcome == ok ]] || failed=1
  echo "$name: $outcome ($((SECONDS - start)) s)"
}

service() {
  local name=$1
  shift
  step "$name" 9 rnsign-bench service --json --seconds 1.5 --batch 4096 --callers 16 "$@"
}

step engines 8 rnsign engines --json
step host-ceiling 8 rnsign-bench service --json --copy-only --seconds 1 --batch 4096 --callers 16
if ! rnsign engines | grep -q '^gpu-.* yes$'; then
  echo "There is no usable GPU, so nothing else was run: see engines.json" >&2
  exit 1
fi

step tests 90 rnsign-tests '[device]' --reporter JSON
step bench-engines 45 rnsign-bench engines --json --rounds 3 --seconds 0.03
for bits in 2048 3072 4096; do
  service "in-process-$bits" --bits $bits --in-process
  service "grpc-$bits" --bits $bits
done
service grpc-2048-ps256 --alg PS256
service grpc-2048-10-keys --keys 10
step grpc-2048-1000-keys 35 rnsign-bench service --json --seconds 2 --batch 1024 --callers 64 --keys 1000

peak=$(sed -n 's/.*"per_second": \([0-9]*\).*/\1/p' "$out/grpc-2048.json")
service grpc-2048-at-80-percent --rate $((${peak:-0} * 8 / 10))
step grpc-2048-loads 15 rnsign-bench service --json --seconds 1
step grpc-2048-open-loop 15 rnsign-bench load --json --batch 4096 --seconds 1 --load 0.5 0.8 10
exit $failed
