rnsign_library(cpu
  check.cc comba.cc engines.cc field_engine.cc montgomery.cc montgomery_field.cc prime_power.cc
  table_pass.cc
  LINK rnsign::core)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(rnsign_cpu PRIVATE mulx.cc mulx_blocks.S rns_fields.cc)
endif()
