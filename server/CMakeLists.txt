rnsign_library(policy policy/access.cc policy/audit_log.cc policy/gate.cc policy/metrics.cc
  LINK rnsign::signer prometheus-cpp::pull)

rnsign_library(server
  config.cc daemon.cc listen_address.cc server.cc
  grpc/messages.cc grpc/open_calls.cc grpc/service.cc grpc/stream_call.cc grpc/wire.cc
  kms/names.cc kms/service.cc
  LINK rnsign::policy rnsign::proto rnsign::foreign_proto rnsign::settings rnsign::tls
    absl::crc32c gRPC::grpc++_reflection)

rnsign_program(rnsignd main.cc LINK rnsign::server rnsign::program)
