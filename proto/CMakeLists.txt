set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

# rnsign_protos(NAME SERVICE_PROTO OTHER_PROTO...)
function(rnsign_protos name service)
  rnsign_library(${name} ${service} ${ARGN} LINK gRPC::grpc++ protobuf::libprotobuf)
  target_include_directories(rnsign_${name} SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
  target_compile_options(rnsign_${name} PRIVATE -w ${RNSIGN_QUICK_TO_COMPILE})
  set(common TARGET rnsign_${name} IMPORT_DIRS ${CMAKE_CURRENT_SOURCE_DIR} PROTOC_OUT_DIR ${generated})
  protobuf_generate(${common})
  protobuf_generate(${common} PROTOS ${service}
    LANGUAGE grpc GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc
    PLUGIN "protoc-gen-grpc=\$<TARGET_FILE:gRPC::grpc_cpp_plugin>")
endfunction()

rnsign_protos(proto rnsign/v1/signer.proto)
# For the server alone: a client may link the originals, and Protobuf allows no name twice.
rnsign_protos(foreign_proto google/cloud/kms/v1/service.proto grpc/health/v1/health.proto)
# Generated messages use the same names for their internals.
set_source_files_properties(${generated}/grpc/health/v1/health.pb.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

rnsign_library(tls tls.cc tls_watcher.cc LINK rnsign::base gRPC::grpc++)
