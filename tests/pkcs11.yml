# The programs that judge the PKCS#11 module. scripts/pkcs11-judges.sh installs them in .toolchain/,
# together with those that conda-forge lacks.
name: rnsign-pkcs11
channels: [conda-forge, nodefaults]
dependencies:
  - gnutls=3.8
  - openssh=10
  - p11-kit=0.26
