# The cross compiler and the emulator of `./dev test-arm`.
name: rnsign-arm-tools
channels: [conda-forge, nodefaults]
dependencies:
  - gxx_linux-aarch64=14
  - sysroot_linux-aarch64=2.28
  - qemu-execve-aarch64
  - catch2=2  # Headers alone, so it serves any processor. See Catch2Config.cmake.
