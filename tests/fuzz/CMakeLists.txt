# The parsers' own files are named, so that fuzzing needs no build of the engines.
rnsign_program(rnsign-fuzz main.cc pkcs11_targets.cc targets.cc
  ../../server/kms/names.cc ../../server/grpc/wire.cc
  LINK rnsign::agent_messages rnsign::proto rnsign::pki rnsign_pkcs11_objects)
target_compile_definitions(rnsign-fuzz PRIVATE RNSIGN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_options(rnsign-fuzz PRIVATE -fsanitize=fuzzer)
