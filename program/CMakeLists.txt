rnsign_library(settings settings.cc LINK rnsign::base tomlplusplus::tomlplusplus)
rnsign_library(key_settings key_settings.cc passphrase_command.cc subprocess.cc
  LINK rnsign::core rnsign::settings)

# CLI11's own functions are compiled once, here, and not in every file that has flags.
find_path(RNSIGN_CLI11_SOURCES App_inl.hpp PATH_SUFFIXES CLI/impl)
file(GLOB cli11 ${RNSIGN_CLI11_SOURCES}/*_inl.hpp)
list(TRANSFORM cli11 REPLACE ".+" "#include <\\0>\n")
string(JOIN "" cli11 ${cli11})
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/cli11.cc CONTENT "${cli11}")
rnsign_library(program ${PROJECT_BINARY_DIR}/generated/cli11.cc completions.cc flags.cc logging.cc
  queued_log.cc
  LINK rnsign::signer rnsign::key_settings CLI11::CLI11
    absl::log_globals absl::log_initialize absl::log_sink_registry)
target_compile_definitions(rnsign_program PUBLIC CLI11_COMPILE RNSIGN_VERSION="${PROJECT_VERSION}")
target_compile_options(rnsign_program PRIVATE ${RNSIGN_QUICK_TO_COMPILE})
target_compile_options(rnsign_settings PRIVATE ${RNSIGN_QUICK_TO_COMPILE})
