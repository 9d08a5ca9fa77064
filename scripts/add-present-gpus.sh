#!/usr/bin/env bash
# add-present-gpus.sh BUILD adds the architectures of this machine's GPUs to those that the CMake
# folder BUILD compiles for. The driver would otherwise compile PTX for a newer GPU at start-up.
set -euo pipefail

readonly build=${1:?usage: add-present-gpus.sh BUILD}

cached() { sed -n "s/^$1:[A-Z]*=//p" "$build/CMakeCache.txt"; }

nvcc=$(cached CMAKE_CUDA_COMPILER)
before=$(cached CMAKE_CUDA_ARCHITECTURES)
# With no list, the project's default covers the GPUs that it knows. CMake's words, such as
# "native", cannot be added to.
[[ -x $nvcc && $before == [0-9]* ]] || exit 0
capabilities=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null) || exit 0

known=$("$nvcc" --list-gpu-code)
architectures=$before
while read -r capability; do
  [[ $capability =~ ^[0-9]+\.[0-9]$ ]] || continue
  number=${capability/./}
  if ! grep -qx "sm_$number" <<<"$known"; then
    echo "warning: nvcc cannot build for this machine's GPU of compute capability $capability" >&2
    continue
  fi
  [[ $number != 90 ]] || number=90a # Only sm_90a has wgmma.
  [[ ";$architectures;" =~ \;$number(-real)?\; ]] || architectures+=";$number-real"
done <<<"$capabilities"

[[ $architectures != "$before" ]] || exit 0
echo "Building for the GPU architectures $architectures" >&2
cmake "$build" --log-level=WARNING "-DCMAKE_CUDA_ARCHITECTURES=$architectures"
