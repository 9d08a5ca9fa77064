# What `./dev test-arm` links against, installed for linux-aarch64.
name: rnsign-arm-libraries
channels: [conda-forge, nodefaults]
dependencies:
  - gmp
  - libabseil
  - nlohmann_json
  - openssl=3.6
  - spdlog
