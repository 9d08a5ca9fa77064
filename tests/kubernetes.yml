# The API server that judges deploy/kubernetes/. `./dev test` installs it in .toolchain/.
name: rnsign-kubernetes
channels: [conda-forge, nodefaults]
dependencies:
  - etcd=3.4
  - kubernetes-server=1.34
