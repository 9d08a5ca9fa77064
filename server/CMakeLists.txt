rnsign_library(server kms_names.cc listen_address.cc messages.cc server.cc
  LINK rnsign::proto rnsign::signer gRPC::grpc++_reflection)
rnsign_program(rnsignd main.cc LINK rnsign::server CLI11::CLI11)
