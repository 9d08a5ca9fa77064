# What needs no big numbers, and so is all that rnsign::remote takes from here.
rnsign_library(base file.cc hash.cc line_reader.cc log.cc memory_lock.cc regular_file.cc replacement.cc secret.cc text.cc
  keys/armor.cc keys/stray_object.cc
  LINK absl::cleanup absl::status absl::statusor absl::strings absl::str_format absl::time
       Iconv::Iconv OpenSSL::Crypto spdlog::spdlog Threads::Threads)
target_compile_definitions(rnsign_base PRIVATE OPENSSL_SUPPRESS_DEPRECATED)

rnsign_library(core
  big_int.cc harden.cc openssl_paths.cc padding.cc test_keys.cc rns/base.cc
  keys/certificate_chain.cc keys/decrypter.cc keys/der_key.cc keys/encryption_scheme.cc keys/jwk.cc
  keys/jwk_labels.cc keys/key_file.cc keys/passphrase.cc keys/private_key.cc keys/public_jwk.cc
  keys/public_key.cc keys/token_key.cc
  LINK rnsign::base GMP::GMP nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
