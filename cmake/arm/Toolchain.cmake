# Cross-compiles for 64-bit Arm, and runs the results under QEMU.

cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../.toolchain)
set(triple aarch64-conda-linux-gnu)
set(sysroot ${root}/arm-tools/${triple}/sysroot)

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER ${root}/arm-tools/bin/${triple}-gcc)
set(CMAKE_CXX_COMPILER ${root}/arm-tools/bin/${triple}-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR ${root}/arm-tools/bin/qemu-execve-aarch64 -L ${sysroot} -cpu cortex-a72)

set(CMAKE_FIND_ROOT_PATH ${root}/arm-libraries ${sysroot})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(CMAKE_EXE_LINKER_FLAGS_INIT "-L${root}/arm-libraries/lib -Wl,-rpath,${root}/arm-libraries/lib")

set(RNSIGN_ARM_TOOLS ${root}/arm-tools)
set(Catch2_DIR ${CMAKE_CURRENT_LIST_DIR})
