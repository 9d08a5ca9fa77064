# Everything that builds, tests and lints rnsign. `./dev` installs it in .toolchain/.
name: rnsign
channels: [conda-forge, nodefaults]
dependencies:
  - cuda-version=13.0
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-cudart-static
  - cuda-cccl
  - cuda-cuobjdump
  - cuda-nvdisasm
  - gxx=14
  - gxx_linux-64=14
  - sysroot_linux-64=2.28
  - cmake>=3.28
  - ninja
  - ccache
  - libgrpc=1.83
  - libprotobuf
  - libabseil
  - openssl=3.6
  - gmp
  - libiconv
  - libsqlite=3.53.4=h0c1763c_0  # Without the 40 MB of ICU. Later such builds conflict with Boost.
  - libboost-devel>=1.88
  - p11-kit
  - catch2=3
  - cli11
  - spdlog
  - nlohmann_json
  - indicators
  - tomlplusplus
  - prometheus-cpp
  - clang-tools=22
  - clang-format=22
  - clang-22
  - compiler-rt22
  - grpcurl
  - shellcheck
  - valgrind=3.27
