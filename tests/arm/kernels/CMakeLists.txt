# A project of its own, which test_emulated.py builds for Arm.
cmake_minimum_required(VERSION 3.25)
project(kernels C)
find_package(tfc REQUIRED)

tfc_compile(kernels kernels.tfc TARGET ${KERNELS_TARGET})
add_executable(run_kernels main.c)
target_link_libraries(run_kernels PRIVATE kernels)
