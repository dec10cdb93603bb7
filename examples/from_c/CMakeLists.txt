# A project of its own, for an installed tfc.
cmake_minimum_required(VERSION 3.25)
project(from_c C)
find_package(tfc REQUIRED)

set(LINE_TARGET cpu CACHE STRING "cpu[:ARCH] or cuda[:sm_NN]")
tfc_compile(line line.tfc TARGET ${LINE_TARGET})
add_executable(from_c main.c)
target_link_libraries(from_c PRIVATE line)
