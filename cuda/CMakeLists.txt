rnsign_library(cuda engines.cc gpu_facts.cc tensor_shapes.cc LINK rnsign::core)
if(NOT RNSIGN_CUDA)
  return()
endif()

# Thrust's algorithms, in files that the host compiler builds.
add_library(rnsign_host_thrust INTERFACE)
target_include_directories(rnsign_host_thrust SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(rnsign_host_thrust INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:THRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_CPP>)

set(device_sources alternative_kernels.cu cuda_device.cu kernels.cu)
target_sources(rnsign_cuda PRIVATE ${device_sources}
  gpu_engine.cc guarded_device.cc key_cache.cc launcher.cc loaded_program.cc method.cc
  row_plan.cc tensor_bases.cc)
set_source_files_properties(${device_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(rnsign_cuda PUBLIC RNSIGN_WITH_CUDA)
target_link_libraries(rnsign_cuda PRIVATE $<BUILD_INTERFACE:rnsign_host_thrust> CUDA::cudart_static)
target_compile_options(rnsign_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--threads=2>)
if(RNSIGN_WERROR)
  target_compile_options(rnsign_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>)
endif()
