# The tests themselves build faster unoptimised; the arithmetic that they emulate needs speed.
rnsign_library(ifma_twin support/ifma_twin.cc LINK rnsign::cpu)
target_compile_options(rnsign_ifma_twin PRIVATE -Wno-psabi)

rnsign_program(rnsign-tests
  conformance_test.cc cpu/arithmetic_test.cc cpu/lanes_test.cc
  support/every_engine.cc support/helpers.cc
  LINK rnsign::signer rnsign::ifma_twin Catch2::Catch2WithMain)
target_compile_definitions(rnsign-tests PRIVATE RNSIGN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(rnsign-tests PRIVATE -O0)

set(signer_tests
  signer/bulk_pauser_test.cc signer/encoder_test.cc signer/signer_test.cc signer/engines/gpu_lock_test.cc
  signer/engines/gpu_start_test.cc signer/engines/provisioning_test.cc signer/engines/tensor_shapes_test.cc
  signer/scheduling/admission_test.cc signer/scheduling/dispatcher_test.cc
  signer/scheduling/sharing_test.cc support/captured_log.cc)
set(server_thread_tests proto/tls_test.cc server/grpc/threads_test.cc server/policy/metrics_test.cc
  server/policy/threads_test.cc server/transport/connections_test.cc server/transport/read_rests_test.cc)
set(client_thread_tests client/merger_test.cc client/agent/threads_test.cc)

if(NOT CMAKE_CROSSCOMPILING)
  target_sources(rnsign-tests PRIVATE
    core/primitives_test.cc core/secret_test.cc core/keys/public_key_test.cc ${signer_tests})
endif()

if(RNSIGN_PROGRAMS)
  target_sources(rnsign-tests PRIVATE
    core/keys/armor_test.cc core/keys/decrypter_test.cc
    core/keys/key_file_test.cc cli/cli_test.cc client/pipeline_test.cc fuzz/replay_test.cc fuzz/targets.cc
    server/config_test.cc server/http_endpoint_test.cc server/limits_test.cc server/service_test.cc
    server/grpc/wire_test.cc server/transport/call_counter_test.cc server/transport/read_turns_test.cc
    signer/key_family_test.cc signer/key_folder_test.cc
    pki/issue/allowed_name_test.cc pki/issue/sources_test.cc
    bench/workload_test.cc ../bench/workload.cc
    client/agent/batcher_test.cc client/retry_test.cc fuzz/pkcs11_targets.cc
    ${client_thread_tests} ${server_thread_tests} support/programs.cc)
  target_link_libraries(rnsign-tests PRIVATE
    rnsign::agent rnsign::client rnsign::pki rnsign::server rnsign_pkcs11_objects)
  add_dependencies(rnsign-tests rnsign rnsignd rnsign-bench)
endif()

# What ThreadSanitizer runs. It names the server's files, so that it needs no build of the rest.
if(RNSIGN_PROGRAMS AND CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
  rnsign_program(rnsign-thread-tests ${signer_tests} ${server_thread_tests}
    ${client_thread_tests} support/abseil_under_tsan.cc support/helpers.cc ../client/local_client.cc
    ../server/grpc/messages.cc ../server/grpc/open_calls.cc ../server/grpc/stream_call.cc ../server/grpc/wire.cc
    ../server/transport/charged_slice.cc ../server/transport/connections.cc
    LINK rnsign::agent rnsign::policy rnsign::proto rnsign::tls rnsign_pkcs11_objects
      Catch2::Catch2WithMain)
  target_compile_definitions(rnsign-thread-tests PRIVATE RNSIGN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_compile_options(rnsign-thread-tests PRIVATE -O0)
endif()

if(RNSIGN_CUDA)
  rnsign_library(host_gpu support/fibers.cc support/host_device.cc support/tensor_twins.cc
    LINK rnsign::cuda rnsign_host_thrust Boost::context)
  target_link_libraries(rnsign-tests PRIVATE rnsign::host_gpu)
endif()

if(RNSIGN_CUDA AND RNSIGN_PROGRAMS)
  target_sources(rnsign-tests PRIVATE
    cuda/guarded_device_test.cc cuda/launch_test.cc cuda/more_primes_test.cc cuda/service_test.cc
    cuda/tensor_test.cc)
  add_test(NAME "check-sass.sh passes the kernels"
    COMMAND ${PROJECT_SOURCE_DIR}/scripts/check-sass.sh $<TARGET_FILE:rnsignd>)
  set_tests_properties("check-sass.sh passes the kernels" PROPERTIES SKIP_RETURN_CODE 77)
endif()

if(RNSIGN_PROGRAMS)
  add_subdirectory(leaks)
  if(RNSIGN_CUDA AND RNSIGN_PTXRUN)
    add_subdirectory(ptxrun)
  endif()
  add_subdirectory(system)
  if(CMAKE_CXX_FLAGS MATCHES "fuzzer")
    add_subdirectory(fuzz)
  endif()
endif()

if(CMAKE_CROSSCOMPILING)
  target_compile_definitions(rnsign-tests PRIVATE RNSIGN_UNDER_QEMU)
  foreach(engine cpu-simd2 cpu-simd2-karatsuba cpu-portable)
    add_test(NAME "${engine} conforms" COMMAND rnsign-tests "${engine} *")
  endforeach()
  add_test(NAME "The multipliers agree with GMP" COMMAND rnsign-tests "~[conformance]")
else()
  include(Catch)
  catch_discover_tests(rnsign-tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 600)
endif()
