# A toolchain file for 64-bit Arm Linux: cmake --toolchain cmake/aarch64-linux-gnu.cmake
#
# It takes Debian's and Ubuntu's g++-aarch64-linux-gnu. CMAKE_C_COMPILER and CMAKE_CXX_COMPILER choose others, such as Clang.
# CMAKE_SYSROOT names a folder with the target's libraries. The runtime alone needs none.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)

if(NOT CMAKE_C_COMPILER)
  set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
endif()
if(NOT CMAKE_CXX_COMPILER)
  set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
endif()
set(CMAKE_C_COMPILER_TARGET aarch64-linux-gnu)
set(CMAKE_CXX_COMPILER_TARGET aarch64-linux-gnu)

# Programs run on the machine that builds. Libraries must not come from there.
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
if(CMAKE_SYSROOT)
  set(tfc_target_root ${CMAKE_SYSROOT})
  set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
  set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
  set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
else()
  set(tfc_target_root /usr/aarch64-linux-gnu)
endif()
set(ENV{PKG_CONFIG_LIBDIR} ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig:${CMAKE_SYSROOT}/usr/share/pkgconfig)

# With QEMU installed, ctest runs the target's programs.
find_program(TFC_QEMU qemu-aarch64)
if(TFC_QEMU)
  set(CMAKE_CROSSCOMPILING_EMULATOR ${TFC_QEMU} -L ${tfc_target_root})
endif()
