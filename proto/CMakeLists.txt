set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

rnsign_library(proto grpc/health/v1/health.proto rnsign/v1/signer.proto
  LINK gRPC::grpc++ protobuf::libprotobuf)
target_include_directories(rnsign_proto SYSTEM PUBLIC ${generated})
target_compile_options(rnsign_proto PRIVATE -w)
set_target_properties(rnsign_proto PROPERTIES UNITY_BUILD OFF)

protobuf_generate(TARGET rnsign_proto IMPORT_DIRS ${CMAKE_CURRENT_SOURCE_DIR} PROTOC_OUT_DIR ${generated})
protobuf_generate(TARGET rnsign_proto IMPORT_DIRS ${CMAKE_CURRENT_SOURCE_DIR} PROTOC_OUT_DIR ${generated}
  PROTOS ${CMAKE_CURRENT_SOURCE_DIR}/rnsign/v1/signer.proto
  LANGUAGE grpc GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc
  PLUGIN "protoc-gen-grpc=\$<TARGET_FILE:gRPC::grpc_cpp_plugin>")
