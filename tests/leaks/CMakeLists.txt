find_program(VALGRIND valgrind)
find_path(VALGRIND_INCLUDE_DIR valgrind/memcheck.h)
if(NOT VALGRIND OR NOT VALGRIND_INCLUDE_DIR OR CMAKE_CXX_FLAGS MATCHES sanitize)
  add_test(NAME "Valgrind finds no leak" COMMAND echo "skipped: it needs Valgrind, and no sanitizer")
  set_tests_properties("Valgrind finds no leak" PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
  return()
endif()

rnsign_program(rnsign-leaks controls.cc main.cc taint.cc timing.cc LINK rnsign::signer rnsign::ifma_twin)
target_include_directories(rnsign-leaks SYSTEM PRIVATE ${VALGRIND_INCLUDE_DIR})
target_compile_options(rnsign-leaks PRIVATE -O1)

set(subjects cpu-ifma cpu-ifma-single cpu-avx2 cpu-mulx cpu-rns-kawamura cpu-rns-jeljeli cpu-simd2
  cpu-simd2-karatsuba cpu-portable blinding control-branch control-address)
if(RNSIGN_CUDA)
  target_link_libraries(rnsign-leaks PRIVATE rnsign::host_gpu)
  list(APPEND subjects gpu-tensor gpu-kawamura gpu-jeljeli)
endif()
foreach(subject ${subjects})
  add_test(NAME "Valgrind judges ${subject}"
    COMMAND ${VALGRIND} --quiet --max-stackframe=500000 $<TARGET_FILE:rnsign-leaks> taint ${subject})
  set_tests_properties("Valgrind judges ${subject}" PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 COST 50)
endforeach()
