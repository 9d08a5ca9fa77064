# Languages, flags, and the helpers that apply them.

# Nothing here reaches a parent project. One with no build type still gets optimised arithmetic.
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
add_compile_options($<$<CONFIG:>:-O3>)
# For generated and cold code. Not -O0: the linker may give its inline functions to hot code too.
set(RNSIGN_QUICK_TO_COMPILE $<$<CONFIG:,Release>:-O1>)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Most of the time for a file goes to the headers that it shares with its neighbours, so files are
# compiled, and linted, in groups.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 20)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Abseil's ABI depends on NDEBUG, so it is set in every configuration. RNSIGN_CHECK replaces assert.
add_compile_definitions(NDEBUG)

# Designated initialisers leave members to their defaults on purpose.
set(RNSIGN_WARNINGS -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(RNSIGN_WERROR)
  list(APPEND RNSIGN_WARNINGS -Werror)
endif()

if(RNSIGN_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    # Code for sm_90a runs on nothing later, so the PTX for future GPUs is that of sm_80.
    if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
      set(CMAKE_CUDA_ARCHITECTURES 75-real 80 86-real 89-real 90a-real 100-real 120-real)
    endif()
    set(CMAKE_CUDA_STANDARD 20)
    set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
    enable_language(CUDA)
  else()
    message(STATUS "No nvcc found: building without the GPU engines")
    set(RNSIGN_CUDA OFF)
  endif()
endif()

function(rnsign_configure target)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${RNSIGN_WARNINGS}>")
endfunction()

# rnsign_library(NAME SOURCE... LINK LIBRARY...) defines rnsign_NAME and its alias rnsign::NAME.
function(rnsign_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LINK)
  add_library(rnsign_${name} STATIC ${arg_UNPARSED_ARGUMENTS})
  add_library(rnsign::${name} ALIAS rnsign_${name})
  set_target_properties(rnsign_${name} PROPERTIES EXPORT_NAME ${name})
  target_link_libraries(rnsign_${name} PUBLIC ${arg_LINK})
  rnsign_configure(rnsign_${name})
endfunction()

# rnsign_program(NAME SOURCE... LINK LIBRARY...)
function(rnsign_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LINK)
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE ${arg_LINK})
  rnsign_configure(${name})
endfunction()
