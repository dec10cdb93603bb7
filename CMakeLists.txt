cmake_minimum_required(VERSION 3.25)
project(tfc VERSION 0.1.0 DESCRIPTION "A tracing JIT tensor compiler" LANGUAGES C CXX)

option(TFC_BUILD_TESTS "Build the tests, examples and benchmark" ${PROJECT_IS_TOP_LEVEL})
option(TFC_BUILD_PYTHON "Build the Python package, for which nanobind must be installed" OFF)

include(cmake/Settings.cmake)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

foreach(folder runtime compiler frontend stdlib bindings tools)
  add_subdirectory(${folder})
endforeach()

if(TFC_BUILD_PYTHON)
  add_subdirectory(python)
endif()

include(cmake/TfcCompile.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Install.cmake)
endif()

if(TFC_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
