cmake_minimum_required(VERSION 3.25)
project(rnsign VERSION 0.1.0 DESCRIPTION "Batch RSA signing on GPUs and CPUs" LANGUAGES C CXX ASM)

option(RNSIGN_CUDA "Build the GPU engines if nvcc is found" ON)
option(RNSIGN_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(RNSIGN_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/Compilers.cmake)
include(cmake/Dependencies.cmake)

foreach(folder core cpu cuda signer proto server client bench)
  add_subdirectory(${folder})
endforeach()

if(RNSIGN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Install.cmake)
endif()
