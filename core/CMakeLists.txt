rnsign_library(core
  keys/armor.cc big_int.cc keys/der_key.cc file.cc hash.cc keys/jwk.cc keys/key_file.cc log.cc padding.cc keys/private_key.cc
  keys/public_jwk.cc keys/public_key.cc rns/base.cc secret.cc test_keys.cc text.cc
  LINK absl::cleanup absl::log_globals absl::log_initialize absl::log_sink_registry
       absl::status absl::statusor absl::strings absl::str_format GMP::GMP
       nlohmann_json::nlohmann_json OpenSSL::Crypto spdlog::spdlog Threads::Threads)
set_source_files_properties(hash.cc PROPERTIES COMPILE_DEFINITIONS OPENSSL_SUPPRESS_DEPRECATED)
