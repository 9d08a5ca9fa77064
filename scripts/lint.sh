#!/usr/bin/env bash
# Checks all code, tests included. Run it as `./dev lint`, which sets up the tools and build/.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

readonly env=$PWD/.toolchain/env
readonly cuda=$env/targets/x86_64-linux

# What was released stays as it was.
sources() { git ls-files --cached --others --exclude-standard -z -- "$@" ':!tests/released'; }

if [[ ${1:-} == --fix ]]; then
  sources '*.h' '*.cc' '*.cu' '*.proto' | xargs -0 clang-format -i
  sources '*.go' | xargs -0 gofmt -w
  ruff check --quiet --select I --fix
  ruff format --quiet
  exit
fi

echo "clang-format"
sources '*.h' '*.cc' '*.cu' '*.proto' | xargs -0 clang-format --dry-run --Werror

echo "layers"
scripts/check-layers.sh

echo "shellcheck"
sources '*.sh' dev .ci/run | xargs -0 shellcheck

echo "ruff"
ruff format --quiet --diff
ruff check --quiet

echo "mypy"
MYPYPATH=client/python mypy --no-error-summary client/python/rnsign client/python/hatch_build.py bench scripts

echo "buf, gofmt, go vet"
buf lint proto
diff /dev/null <(sources '*.go' | xargs -0 gofmt -d)
# The flags of tests/system/golang.py, so that what the tests compiled is used again.
export CGO_ENABLED=0 GOFLAGS="-trimpath -buildvcs=false"
go vet tests/system/judges/verify.go
for module in client/go client/go/sigstore-kms-rnsign examples/go tests/system/go; do
  go vet -C "$module" ./...
done

echo "clang-tidy"
sed -nE 's/^ *"file": "(.*\.(cc|cxx))",?$/\1/p' build/compile_commands.json | grep -v /generated/ |
  xargs -d '\n' -n 1 -P "$(nproc)" clang-tidy --quiet -p build --config-file=.clang-tidy --extra-arg="-isystem$env/include"
clang-tidy --quiet examples/cpp/sign.cc -- -std=c++20 -DNDEBUG -I. -isystem "$env/include"

# Clang cannot read nvcc's flags, and its CUDA headers include one from cuRAND, which we do not use.
mkdir -p build/lint
touch build/lint/curand_mtgp32_kernel.h
sources '*.cu' | xargs -0 -I{} -P "$(nproc)" clang-tidy --quiet {} -- \
  -x cuda -std=c++20 -DNDEBUG -I. -Ibuild/lint --cuda-host-only --cuda-path="$cuda" \
  --cuda-gpu-arch=sm_90 -nocudalib -Wno-unknown-cuda-version \
  -isystem "$cuda/include" -isystem "$cuda/include/cccl" -isystem "$env/include"
