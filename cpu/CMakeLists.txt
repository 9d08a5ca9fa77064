rnsign_library(cpu
  blinding.cc cascade.cc check.cc comba.cc engines.cc field_engine.cc interleaved.cc lane_check.cc
  lane_engine.cc lane_power.cc lane_ring.cc montgomery.cc montgomery_field.cc prime_power.cc table_pass.cc
  LINK rnsign::core)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(rnsign_cpu PRIVATE avx2_lanes.cc ifma_lanes.cc mulx.cc mulx_blocks.S rns_fields.cc)
  set_source_files_properties(avx2_lanes.cc PROPERTIES COMPILE_OPTIONS -mavx2)
  set_source_files_properties(ifma_lanes.cc PROPERTIES COMPILE_OPTIONS "-mavx512f;-mavx512ifma")
endif()

# What the optimiser makes of a multiplier must not depend on which files are compiled with it.
set_source_files_properties(cascade.cc comba.cc interleaved.cc mulx.cc rns_fields.cc table_pass.cc
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
