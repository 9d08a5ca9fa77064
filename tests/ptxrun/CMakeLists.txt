# Links the programs again, from their own objects, against a stand-in for the CUDA runtime.
# See README.md. All that is made goes to build/ptxrun, and none of it is installed.

find_program(RNSIGN_CUOBJDUMP cuobjdump HINTS ${CUDAToolkit_BIN_DIR})
if(NOT RNSIGN_CUOBJDUMP)
  message(STATUS "No cuobjdump found: the tests on the compiled PTX will be skipped")
  return()
endif()

# The PTX is read from the library, so each architecture keeps its own beside its machine code.
get_target_property(architectures rnsign_cuda CUDA_ARCHITECTURES)
list(TRANSFORM architectures REPLACE "-real$" "")
set_target_properties(rnsign_cuda PROPERTIES CUDA_ARCHITECTURES "${architectures}")
target_compile_options(rnsign_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-lineinfo>)

set(instructions
  interpreter/instructions_integer.cc interpreter/instructions_memory.cc
  interpreter/instructions_tensor.cc interpreter/instructions_warp.cc)
set(api runtime/api_device.cc runtime/api_kernel.cc runtime/api_memory.cc runtime/api_stream.cc)
add_library(rnsign_ptxrun OBJECT
  interpreter/block.cc interpreter/global_memory.cc interpreter/kernel.cc interpreter/lexer.cc
  interpreter/module.cc interpreter/report.cc interpreter/shared_memory.cc interpreter/statement.cc
  interpreter/symbols.cc interpreter/wgmma_tracker.cc
  runtime/card.cc runtime/code.cc runtime/gpu.cc runtime/machine.cc runtime/settings.cc runtime/trace.cc
  ${api} ${instructions})
rnsign_configure(rnsign_ptxrun)
target_include_directories(rnsign_ptxrun SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(rnsign_ptxrun PUBLIC Threads::Threads)
set_source_files_properties(${api} ${instructions} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# An instruction is a loop over 32 lanes, which wide vectors shorten.
target_compile_options(rnsign_ptxrun PRIVATE -Wno-psabi)
if(EXISTS /proc/cpuinfo AND NOT CMAKE_CROSSCOMPILING)
  file(STRINGS /proc/cpuinfo has_avx2 REGEX "^flags.* avx2 .*bmi2" LIMIT_COUNT 1)
  if(has_avx2)
    target_compile_options(rnsign_ptxrun PRIVATE -march=x86-64-v3)
  endif()
endif()

# ptxrun_code(TARGET FOLDER LIBRARY) writes the PTX of LIBRARY to FOLDER/code, which is where a
# program in FOLDER/bin looks for it.
function(ptxrun_code target folder library)
  add_custom_command(OUTPUT ${folder}/code/complete
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/extract.sh ${RNSIGN_CUOBJDUMP} $<TARGET_FILE:${library}> ${folder}/code
    DEPENDS extract.sh ${library}
    COMMENT "Extracting the PTX of ${library}" VERBATIM)
  add_custom_target(${target} DEPENDS ${folder}/code/complete)
endfunction()

# The stand-in's objects define the runtime's functions, so the linker leaves NVIDIA's archive unused.
ptxrun_code(ptxrun-code ${PROJECT_BINARY_DIR}/ptxrun rnsign_cuda)
add_custom_target(ptxrun)
foreach(program rnsign rnsignd rnsign-bench rnsign-tests)
  add_executable(ptxrun-${program} $<TARGET_OBJECTS:${program}>)
  get_target_property(libraries ${program} LINK_LIBRARIES)
  target_link_libraries(ptxrun-${program} PRIVATE rnsign_ptxrun ${libraries})
  set_target_properties(ptxrun-${program} PROPERTIES
    OUTPUT_NAME ${program} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/ptxrun/bin LINKER_LANGUAGE CXX)
  add_dependencies(ptxrun-${program} ptxrun-code)
  add_dependencies(ptxrun ptxrun-${program})
endforeach()

add_library(ptxrun_selftest_cases STATIC selftest/instructions.cu selftest/reports.cu selftest/runtime.cu)
rnsign_configure(ptxrun_selftest_cases)
set_target_properties(ptxrun_selftest_cases PROPERTIES CUDA_ARCHITECTURES 90a UNITY_BUILD OFF)
ptxrun_code(ptxrun-selftest-code ${PROJECT_BINARY_DIR}/ptxrun/selftest ptxrun_selftest_cases)
rnsign_program(ptxrun-selftest selftest/main.cc LINK rnsign_ptxrun ptxrun_selftest_cases)
set_target_properties(ptxrun-selftest PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/ptxrun/selftest/bin)
add_dependencies(ptxrun-selftest ptxrun-selftest-code)
add_dependencies(ptxrun ptxrun-selftest)
