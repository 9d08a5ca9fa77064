# The outside judges, clients and servers that the tests use. `./dev` installs them in .toolchain/.
name: rnsign-tools
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pip
  - buf=1.66
  - cosign=3.0
  - go-nocgo=1.26
  - nginx=1
  - openjdk=21
  - prometheus=2
  - pip:
      - build
      - cryptography
      - editables
      - google-cloud-kms
      - grpcio-health-checking
      - grpcio-tools
      - hatchling
      - matplotlib
      - mypy
      - numpy
      - pkilint
      - pyjwt
      - pytest
      - ruff
      - types-grpcio
      - types-protobuf
      - kubernetes-validate
