# The libraries. environment.yml names versions that are known to work together.

list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR})
find_package(GMP REQUIRED)
find_package(Threads REQUIRED)
find_package(OpenSSL 3.0 REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

if(RNSIGN_PROGRAMS)
  find_package(Protobuf CONFIG REQUIRED)
  find_package(gRPC CONFIG REQUIRED)
  find_package(CLI11 CONFIG REQUIRED)
  find_package(indicators CONFIG REQUIRED)
  find_package(prometheus-cpp CONFIG REQUIRED)
  find_package(tomlplusplus CONFIG REQUIRED)
endif()

if(RNSIGN_CUDA)
  find_package(CUDAToolkit REQUIRED)
endif()

if(RNSIGN_TESTS)
  find_package(Catch2 CONFIG REQUIRED)
  if(RNSIGN_CUDA)
    find_package(Boost CONFIG REQUIRED COMPONENTS context)
  endif()
endif()
