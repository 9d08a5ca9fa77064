# Stands in for Catch2 3, which is a compiled library that not every mirror has for Arm.

set(folder ${PROJECT_BINARY_DIR}/catch2-adapter)
foreach(header catch_get_random_seed catch_test_macros generators/catch_generators
               interfaces/catch_interfaces_test_invoker)
  file(CONFIGURE OUTPUT ${folder}/catch2/${header}.hpp
    CONTENT "#include \"${CMAKE_CURRENT_LIST_DIR}/catch2_adapter.h\"\n")
endforeach()
file(CONFIGURE OUTPUT ${folder}/main.cc CONTENT "#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>\n")
file(COPY ${RNSIGN_ARM_TOOLS}/include/catch2/catch.hpp DESTINATION ${folder}/catch2)

add_library(catch2_adapter STATIC ${folder}/main.cc)
add_library(Catch2::Catch2WithMain ALIAS catch2_adapter)
target_include_directories(catch2_adapter SYSTEM PUBLIC ${folder})
target_compile_options(catch2_adapter PRIVATE -O0)
