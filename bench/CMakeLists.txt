rnsign_program(rnsign-bench
  arithmetic.cc certificates.cc contenders.cc copy_server.cc engines.cc gpu_list.cc gpu_use.cc
  intel_peer.cc kernels.cc main.cc methods.cc open_loop.cc report.cc service.cc target.cc workload.cc
  pkcs11/comparison.cc pkcs11/daemon.cc pkcs11/module.cc pkcs11/rounds.cc pkcs11/softhsm.cc
  summary/figures.cc summary/page.cc summary/shapes.cc summary/steps.cc
  LINK rnsign::client rnsign::pki rnsign::program rnsign::server p11-kit::headers ${CMAKE_DL_LIBS})
