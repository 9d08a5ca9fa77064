#!/usr/bin/env bash
# Tests and times the first GPU, and ends with one page about it. It needs only bash, coreutils and
# an NVIDIA driver. A fault or a hang costs a process its GPU, so each step is a process with a time
# limit. This script runs the steps, and `rnsign-bench summary` judges them.
set -uo pipefail

usage() {
  cat <<'TEXT'
usage: device-report.sh [OPTIONS] FOLDER

Tests and times a GPU. Writes each step's JSON and log, and summary.txt, to FOLDER. It ends within
nine minutes, and after Ctrl-C it still gives the summary. CUDA_VISIBLE_DEVICES chooses the GPU.

  --bits LIST      key sizes (default: 2048,3072,4096, and gpu-tensor's shapes at 1024 too);
                   gpu-tensor is also timed with three primes at 3072, and with four at 4096
  --skip PATTERN   leave out the steps whose names match, as in 'tests-*'; may be repeated
  --rounds N       for each figure of the kernels (default: 5)
  --waves N        in each launch that times the kernels (default: 2)
  --time-limits P  scale every time limit to P percent, as in 400 for a slow card
  --programs DIR   where rnsign-bench and rnsign-tests are (default: bin/ or ../build/bin/ from here)
TEXT
}

refuse() {
  echo "device-report.sh: $1" >&2
  exit 2
}

here=$(dirname "${BASH_SOURCE[0]}")
programs=$here/bin
[[ -d $programs ]] || programs=$here/../build/bin
out='' bits_list='' rounds=5 waves=2 percent=100 skipped=()
while (($#)); do
  [[ $1 != --* || $1 == --help || $# -gt 1 ]] || refuse "$1 is unknown, or needs a value; see --help"
  case $1 in
    --bits) bits_list=$2 && shift ;;
    --skip) skipped+=("$2") && shift ;;
    --rounds) rounds=$2 && shift ;;
    --waves) waves=$2 && shift ;;
    --time-limits) percent=$2 && shift ;;
    --programs) programs=$2 && shift ;;
    -h | --help) usage && exit ;;
    -*) refuse "there is no option $1; see --help" ;;
    *) [[ -z $out ]] || refuse "name one folder" && out=$1 ;;
  esac
  shift
done
[[ -n $out ]] || refuse "name a folder for the results; see --help"
[[ $bits_list, =~ ^(,|((1024|2048|3072|4096),)+)$ ]] || refuse "--bits takes 1024, 2048, 3072 or 4096, as in 2048,4096"
[[ $rounds =~ ^[1-9][0-9]{0,2}$ ]] || refuse "--rounds takes a number from 1 to 999"
[[ $waves =~ ^[1-9]$ ]] || refuse "--waves takes a number from 1 to 9"
[[ $percent =~ ^[1-9][0-9]{0,6}$ ]] || refuse "--time-limits takes a percentage, as in 400"
[[ -x $programs/rnsign-bench ]] || refuse "there is no rnsign-bench in $programs; build it, or pass --programs"
IFS=, read -ra sizes <<<"${bits_list:-2048,3072,4096}"
readonly bench=$programs/rnsign-bench tests=$programs/rnsign-tests first=${sizes[0]}
readonly deadline=$((SECONDS + 510 * percent / 100))
mkdir -p "$out" && : >"$out/steps.tsv" || exit 1

child='' interrupted=''
trap 'interrupted=yes; [[ -z $child ]] || kill "$child" 2>/dev/null' INT TERM HUP
trap : PIPE

# record NAME OUTCOME [DETAIL]. A step's last line counts.
record() { printf '%s\t%s\t%s\n' "$1" "$2" "${3:-}" >>"$out/steps.tsv"; }

# may_run NAME records the reason if it may not.
may_run() {
  local name=$1 pattern
  for pattern in "${skipped[@]}"; do
    # shellcheck disable=SC2053 # It is a pattern.
    [[ $name != $pattern ]] || { record "$name" skipped "by --skip" && return 1; }
  done
  [[ -z $interrupted ]] || { record "$name" unfinished "the run was interrupted" && return 1; }
  ((SECONDS < deadline)) || { record "$name" unfinished "the run's time was up" && return 1; }
}

# step NAME SECONDS COMMAND... succeeds if the command does.
step() {
  local name=$1 limit=$((($2 * percent + 99) / 100)) start=$SECONDS status
  shift 2
  may_run "$name" || return
  local cut_short=
  ((start + limit <= deadline)) || limit=$((deadline - start)) cut_short=yes

  record "$name" unfinished "the run was interrupted"
  rm -f "$out/$name.txt"
  timeout --kill-after=3 "$limit" "$@" </dev/null >"$out/$name.json" 2>"$out/$name.log" &
  child=$!
  [[ -z $interrupted ]] || kill "$child"
  wait "$child" 2>/dev/null
  status=$?
  if [[ -n $interrupted ]]; then
    until wait 2>/dev/null; do :; done
    status=interrupted
  elif ((status == 124 || (status == 137 && SECONDS - start >= limit))); then
    record "$name" timeout "$limit"
    [[ -z $cut_short ]] || record "$name" unfinished "the run's time was up"
    status="timed out"
  else
    record "$name" exited "$status"
    status="exit status $status"
  fi
  child=
  [[ -s $out/$name.json ]] || rm -f "$out/$name.json"
  echo "$name: $status, after $((SECONDS - start)) s" >&2
  [[ $status == "exit status 0" ]]
}

# fields STEP prints "NAME VALUE" for each field of its JSON, which has them one to a line.
fields() {
  local line
  [[ -f $out/$1.json ]] || return
  while read -r line; do
    [[ ! $line =~ ^\"([a-z_]+)\":\ \"?([^\",]*) ]] || echo "${BASH_REMATCH[1]} ${BASH_REMATCH[2]}"
  done <"$out/$1.json"
}

# What the card can run. If that cannot be found out, every engine is tried. The limit leaves time
# for a driver to compile the PTX, which it then caches.
declare -A cannot_run=() shapes=()
seen='' usable=''
if step gpu 90 "$bench" gpu --json; then
  while read -r name value; do
    case $name in
      engine) engine=$value ;;
      bits) bits=$value ;;
      shape) shape=$value ;;
      fits)
        seen=yes
        [[ $value == false ]] || usable=yes
        [[ $shape != null || $value != false ]] || cannot_run[$engine-$bits]=yes
        [[ $shape == null || $value == false ]] || shapes[$bits]+=" $shape"
        ;;
    esac
  done < <(fields gpu)
fi

# For each size, the flags of the first tensor shape that signed right, or else of gpu-kawamura,
# and that one's rate.
declare -A working=() rate=()

# kernels NAME BITS FLAG...
kernels() {
  local name=$1 bits=$2 field value
  shift 2
  step "$name" 25 "$bench" kernels --json --bits "$bits" --rounds "$rounds" --waves "$waves" "$@" || return
  [[ ${working[$bits]:-} != *gpu-tensor* ]] || return 0
  while read -r field value; do
    [[ $field != per_second ]] || working[$bits]=$* rate[$bits]=${value%%[!0-9]*}
  done < <(fields "$name")
}

# fits ENGINE BITS
fits() { [[ -z ${cannot_run[$1-$2]:-} ]]; }

time_engine() {
  local bits
  for bits in "${sizes[@]}"; do
    fits "$1" "$bits" && kernels "kernels-$1-$bits" "$bits" --engine "$1"
  done
}

# These keys have 1024-bit primes, so they run on the power kernels of RSA-2048, in a shape that
# worked there.
time_more_primes() {
  local size flags=${working[2048]:-}
  [[ $flags == *gpu-tensor* ]] || flags='--engine gpu-tensor'
  for size in 3072x3 4096x4; do
    # shellcheck disable=SC2086 # These are several flags.
    [[ " ${sizes[*]} " == *" ${size%x*} "* ]] && fits gpu-tensor 2048 &&
      step "kernels-gpu-tensor-$size" 25 "$bench" kernels --json --bits "${size%x*}" \
        --primes "${size#*x}" --rounds "$rounds" --waves "$waves" $flags
  done
}

time_shapes() {
  local bits shape
  for bits; do
    for shape in ${shapes[$bits]:-}; do
      kernels "shape-$shape" "$bits" --engine gpu-tensor --tensor-shapes "$shape"
    done
  done
}

run_tests() {
  [[ -x $tests ]] || { record "$1" skipped "rnsign-tests is not among the programs" && return; }
  step "$1" 60 "$tests" "$2" --reporter compact --out "$out/$1.txt"
}

test_engine() { fits "$1" 1024 && run_tests "tests-$1" "$1 on the device *"; }

# share BITS DIVISOR MOST prints that part of a second's signatures, so that work suits the card.
share() {
  local count=$((${rate[$1]:-0} / $2))
  echo $((count < 1 ? 1 : count > $3 ? $3 : count))
}

# serve NAME SECONDS BITS ARGUMENT... runs a benchmark of the signer on what works at that size. A
# named engine has no fallback.
serve() {
  local name=$1 limit=$2 bits=$3
  shift 3
  may_run "$name" || return
  [[ -n ${working[$bits]:-} ]] || { record "$name" skipped "no GPU engine signed at this size" && return; }
  # shellcheck disable=SC2086 # These are several flags.
  step "$name" "$limit" "$bench" "$@" --json --gpus 0 ${working[$bits]}
}

# bulk NAME SECONDS BITS FLAG...
bulk() {
  serve "$1" "$2" "$3" service --bits "$3" --seconds 2 --callers 16 --batch "$(share "$3" 100 4096)" "${@:4}"
}

# Each size goes through gRPC once: as soon as something works, or when nothing is left to try.
declare -A served=()
time_grpc() {
  local bits
  for bits in "${sizes[@]}"; do
    [[ -z ${served[$bits]:-} && (-n ${working[$bits]:-} || $1 == finally) ]] || continue
    served[$bits]=yes
    bulk "grpc-$bits" 20 "$bits"
  done
}

# The most valuable steps come first, as the GPU may be lent for minutes only.
examine_gpu() {
  local bits batch
  time_engine gpu-tensor
  time_grpc early
  test_engine gpu-tensor
  time_shapes "${sizes[@]}"
  time_more_primes
  time_engine gpu-kawamura
  time_grpc finally
  for bits in "${sizes[@]}"; do
    fits gpu-jeljeli "$bits" &&
      step "latency-gpu-jeljeli-$bits" 15 "$bench" engines --json --engine gpu-jeljeli \
        --bits "$bits" --batch 1 --rounds "$rounds" --seconds 0.03
  done
  test_engine gpu-kawamura
  test_engine gpu-jeljeli
  step host-ceiling 15 "$bench" service --json --copy-only --bits "$first" --seconds 1 --callers 16 --batch 4096

  if command -v compute-sanitizer >/dev/null; then
    step compute-sanitizer 60 compute-sanitizer --error-exitcode 9 --report-api-errors no \
      --log-file "$out/compute-sanitizer.txt" "$bench" kernels --json --bits "$first" --rounds 1 --waves 1 --seconds 0
  else
    record compute-sanitizer skipped "it is not on the PATH"
  fi
  if [[ " ${sizes[*]} " == *" 2048 "* ]]; then
    serve certificates 40 2048 certs --no-openssl --count "$(share 2048 2 200000)"
  else
    record certificates skipped "it needs 2048 among the --bits"
  fi
  run_tests tests-others '[device]~[conformance]'

  batch=$(share "$first" 100 4096)
  step load-auto 30 "$bench" service --json --gpus 0 --bits "$first" --seconds 2 --callers 16 --batch "$batch"
  bulk load-without-grpc 20 "$first" --in-process
  bulk load-ps256 20 "$first" --alg PS256
  bulk load-10-keys 20 "$first" --keys 10
  serve load-80-percent 30 "$first" load --bits "$first" --seconds 2 --batch "$batch" --load 0.8 --latency-engine auto
  [[ -n $bits_list ]] || time_shapes 1024
  serve load-1000-keys 45 "$first" service --bits "$first" --seconds 2 --callers 64 --batch $(((batch + 3) / 4)) --keys 1000
}

[[ -n $seen && -z $usable ]] || examine_gpu

trap '' INT TERM HUP
echo >&2
timeout --kill-after=3 20 "$bench" summary "$out" >"$out/summary.txt"
status=$?
if [[ ! -s $out/summary.txt ]]; then
  { echo "rnsign-bench could not make the summary. The steps were:" && cat "$out/steps.tsv"; } >"$out/summary.txt"
  status=1
fi
cat "$out/summary.txt"
[[ $status == 0 && -z $interrupted ]]
