rnsign_library(server
  policy/access.cc policy/audit_log.cc config.cc daemon.cc policy/gate.cc kms/names.cc listen_address.cc policy/metrics.cc grpc/open_calls.cc grpc/wire.cc
  kms/messages.cc grpc/messages.cc server.cc services.cc grpc/stream_call.cc
  LINK rnsign::proto rnsign::foreign_proto rnsign::settings rnsign::signer rnsign::tls
    absl::crc32c CLI11::CLI11 gRPC::grpc++_reflection prometheus-cpp::pull)
rnsign_program(rnsignd main.cc LINK rnsign::server)
