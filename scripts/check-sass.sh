#!/usr/bin/env bash
# Reads the compiled tensor kernels in FILE. For each it finds the squaring loop, which is the
# shortest loop with tensor instructions, and reports its size and its spills. It fails if a kernel
# has no such loop, or if the loop branches or loads under a predicate.
set -euo pipefail

if ! command -v cuobjdump >/dev/null; then
  echo "skipped: cuobjdump is not installed"
  exit 77
fi

cuobjdump --dump-sass "${1:?usage: check-sass.sh FILE}" | awk '
  function hex(text,    i, value) {
    for (i = 1; i <= length(text); ++i) value = value * 16 + index("0123456789abcdef", substr(text, i, 1)) - 1
    return value
  }
  function count(pattern, first, last,    i, total) {
    for (i = first; i <= last; ++i) total += code[i] ~ pattern
    return total + 0
  }
  function report(    unit, i, first, best_first, best_last, branches) {
    if (!match(name, /TensorKernelILNS_7KeySizeE.ELNS0_10TensorUnitE.ELNS0_9ResidenceE./)) return
    split(substr(name, RSTART), field, "E")
    unit = field[4] == 1 ? "IGMMA" : "IMMA"
    if (arch < "sm_80" && length(arch) == 5 || unit == "IGMMA" && arch != "sm_90a") return
    for (i = 0; i < size; ++i) {
      if (code[i] !~ /BRA/ || !match(code[i], /0x[0-9a-f]+/)) continue
      first = hex(substr(code[i], RSTART + 2, RLENGTH - 2)) / 16
      if (first < i && count(unit, first, i) && (!best_last || i - first < best_last - best_first)) {
        best_first = first
        best_last = i
      }
    }
    branches = count("BRA|^@.*LD[SGL. ]", best_first, best_last - 1)
    printf "%-7s RSA-%d %-5s residence %d: %4d instructions, %3d on tensor cores, %d spills, %d branches\n",
      arch, 1024 * (field[2] + 1), unit, field[6], best_last - best_first + 1,
      count(unit, best_first, best_last), count("STL|LDL", best_first, best_last), branches
    ++kernels
    failed += !best_last || branches
  }
  /^arch = / { report(); name = ""; arch = $3 }
  /Function : / { report(); name = $3; size = 0 }
  /^ +\/\*[0-9a-f]+\*\/ / { $1 = ""; code[size++] = substr($0, 2, index($0, ";") - 2) }
  END {
    report()
    if (!kernels) print "skipped: nothing was built for sm_80 or later"
    exit kernels ? failed > 0 : 77
  }'
