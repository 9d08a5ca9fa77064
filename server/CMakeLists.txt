rnsign_library(policy
  policy/access.cc policy/audit_file.cc policy/audit_log.cc policy/gate.cc policy/metrics.cc
  policy/refusal_summaries.cc
  LINK rnsign::signer prometheus-cpp::core)

# Apart, so that nothing else is compiled with Beast's headers.
rnsign_library(http http_endpoint.cc LINK rnsign::base Boost::url Threads::Threads)
set_target_properties(rnsign_http PROPERTIES UNITY_BUILD OFF)
target_compile_options(rnsign_http PRIVATE ${RNSIGN_QUICK_TO_COMPILE})

rnsign_library(transport
  transport/call_counter.cc transport/charged_slice.cc transport/connections.cc transport/endpoint.cc
  transport/handshake.cc transport/listen_address.cc transport/listener.cc transport/listening_sockets.cc
  transport/peer.cc transport/read_turns.cc transport/server_tls.cc transport/socket.cc
  LINK rnsign::policy rnsign::tls Boost::headers OpenSSL::SSL)

rnsign_library(server
  config.cc daemon.cc jwks_endpoint.cc key_loading.cc metrics_endpoint.cc reloader.cc server.cc
  grpc/health.cc grpc/input_brake.cc grpc/messages.cc grpc/open_calls.cc
  grpc/port.cc grpc/raw_service.cc grpc/service.cc grpc/stream_call.cc grpc/unary_call.cc grpc/wire.cc
  kms/names.cc kms/service.cc
  LINK rnsign::http rnsign::transport rnsign::proto rnsign::foreign_proto rnsign::key_settings
    absl::crc32c gRPC::grpc++_reflection)

rnsign_program(rnsignd main.cc LINK rnsign::server rnsign::program)
