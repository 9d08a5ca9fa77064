rnsign_library(server
  access.cc audit_log.cc config.cc daemon.cc gate.cc kms_names.cc listen_address.cc metrics.cc roster.cc wire.cc
  kms_messages.cc messages.cc server.cc services.cc stream_call.cc
  LINK rnsign::proto rnsign::foreign_proto rnsign::settings rnsign::signer rnsign::tls
    absl::crc32c CLI11::CLI11 gRPC::grpc++_reflection prometheus-cpp::pull)
rnsign_program(rnsignd main.cc LINK rnsign::server)
