rnsign_library(core
  armor.cc big_int.cc der_key.cc file.cc hash.cc jwk.cc key_file.cc log.cc padding.cc private_key.cc
  public_jwk.cc public_key.cc rns_base.cc secret.cc test_keys.cc text.cc
  LINK absl::cleanup absl::log_globals absl::log_initialize absl::log_sink_registry
       absl::status absl::statusor absl::strings absl::str_format GMP::GMP
       nlohmann_json::nlohmann_json OpenSSL::Crypto spdlog::spdlog Threads::Threads)
set_source_files_properties(hash.cc PROPERTIES COMPILE_DEFINITIONS OPENSSL_SUPPRESS_DEPRECATED)
