#!/usr/bin/env bash
# check-sass.sh FILE reads the GPU machine code in a program, an object or a cubin. It fails if a
# secret steers any kernel, and reports the inner loops of each tensor kernel. See sass/.
set -euo pipefail

for tool in cuobjdump nvdisasm python3; do
  if ! command -v $tool >/dev/null; then
    echo "skipped: $tool is not installed"
    exit 77
  fi
done
PYTHONPATH=$(dirname "${BASH_SOURCE[0]}") exec python3 -B -m sass "$@"
