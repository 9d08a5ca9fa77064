rnsign_program(rnsign-bench
  arithmetic.cc contenders.cc copy_server.cc engines.cc main.cc methods.cc report.cc service.cc
  workload.cc
  LINK rnsign::client rnsign::server CLI11::CLI11)
