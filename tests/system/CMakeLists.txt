# The programs as users run them, against outside clients and judges: see tests/tools.yml.
rnsign_program(rnsignd-rigged rigged_daemon.cc LINK rnsign::server)
target_compile_options(rnsignd-rigged PRIVATE -O0)

rnsign_program(forking-host forking_host.cc LINK p11-kit::headers Threads::Threads ${CMAKE_DL_LIBS})

add_library(stalled_driver MODULE stalled_driver.cc)
set_target_properties(stalled_driver PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stalled-driver)

add_library(folder_faults MODULE folder_faults.cc)
target_link_libraries(folder_faults PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(folder_faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_library(fake_crypto_mb MODULE fake_crypto_mb.cc)
target_link_libraries(fake_crypto_mb PRIVATE rnsign::core)
set_target_properties(fake_crypto_mb PROPERTIES
  OUTPUT_NAME crypto_mb LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fake-crypto-mb)

file(GLOB suites CONFIGURE_DEPENDS test_*.py)
foreach(suite ${suites})
  cmake_path(GET suite STEM name)
  string(REPLACE test_ "system: " name ${name})
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${PROJECT_BINARY_DIR} ${suite})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77 COST 100)
  if(name MATCHES "ptx_")
    set_tests_properties(${name} PROPERTIES COST 200 SKIP_REGULAR_EXPRESSION "ptxrun needs nvcc")
  endif()
endforeach()
# These mostly wait, or run other people's programs, which a sanitized build would only repeat.
set_tests_properties("system: deploy" "system: examples" "system: keepalive" "system: kubernetes"
  "system: layers" "system: manual" "system: masked_loads" "system: packaging" "system: python_client"
  "system: bench_fleet" "system: bench_pkcs11" "system: revocation_judges"
  "system: cosign" "system: go" "system: stubs"
  "system: pkcs11_judges" "system: pkcs11_judges_java" "system: pkcs11_judges_nginx"
  "system: pkcs11_judges_rotation" "system: pkcs11_judges_unit"
  "system: no_outage" "system: python_settings" "system: python_tokens"
  "system: replicas" "system: released" "system: sass" PROPERTIES LABELS unsanitized)
# AddressSanitizer lets nothing be preloaded ahead of it.
set_tests_properties("system: rotation_faults" PROPERTIES LABELS unsanitized)
# These load the PKCS#11 module into Python, which has no sanitizer's runtime.
set_tests_properties("system: pkcs11_digests" "system: pkcs11_host" "system: pkcs11_lifetimes"
  "system: pkcs11_module" "system: pkcs11_objects" "system: pkcs11_signing"
  PROPERTIES LABELS unsanitized)
