rnsign_library(policy policy/access.cc policy/audit_log.cc policy/gate.cc policy/metrics.cc
  LINK rnsign::signer prometheus-cpp::core)

# Apart, so that nothing else is compiled with Boost's headers.
rnsign_library(http http_endpoint.cc LINK rnsign::base Boost::headers Threads::Threads)
set_target_properties(rnsign_http PROPERTIES UNITY_BUILD OFF)
target_compile_options(rnsign_http PRIVATE ${RNSIGN_QUICK_TO_COMPILE})

rnsign_library(server
  config.cc daemon.cc listen_address.cc metrics_endpoint.cc server.cc
  grpc/messages.cc grpc/open_calls.cc grpc/service.cc grpc/stream_call.cc grpc/wire.cc
  kms/names.cc kms/service.cc
  LINK rnsign::http rnsign::policy rnsign::proto rnsign::foreign_proto rnsign::settings rnsign::tls
    absl::crc32c gRPC::grpc++_reflection)

rnsign_program(rnsignd main.cc LINK rnsign::server rnsign::program)
