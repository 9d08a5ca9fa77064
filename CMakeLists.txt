cmake_minimum_required(VERSION 3.25)
project(rnsign VERSION 0.1.0 DESCRIPTION "Batch RSA signing on GPUs and CPUs" LANGUAGES C CXX ASM)

option(RNSIGN_CUDA "Build the GPU engines if nvcc is found" ON)
option(RNSIGN_PROGRAMS "Build the programs and all that needs gRPC, and not only the signer" ON)
option(RNSIGN_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(RNSIGN_PTXRUN "With the tests, build those that run the compiled PTX without a GPU" ON)
option(RNSIGN_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/Compilers.cmake)
include(cmake/Dependencies.cmake)

set(folders core cpu cuda signer)
if(RNSIGN_PROGRAMS)
  list(APPEND folders proto program server client pki cli bench)
endif()
foreach(folder ${folders})
  add_subdirectory(${folder})
endforeach()

if(RNSIGN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(PROJECT_IS_TOP_LEVEL AND RNSIGN_PROGRAMS)
  include(cmake/Install.cmake)
endif()
