#!/usr/bin/env bash
# run.sh BUILD ARGUMENT... runs pytest on the programs in the folder BUILD.
set -euo pipefail

if ! command -v lint_pkix_cert >/dev/null; then
  echo "skipped: the tools in tests/tools.yml are not on the PATH; ./dev test installs them"
  exit 77
fi
RNSIGN_BUILD=$(cd "${1:?usage: run.sh BUILD ARGUMENT...}" && pwd)
shift
export RNSIGN_BUILD PATH=$RNSIGN_BUILD/bin:$PATH PYTHONDONTWRITEBYTECODE=1
exec pytest "$@"
