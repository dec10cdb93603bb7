cmake_minimum_required(VERSION 3.25)
project(tfc VERSION 0.1.0 DESCRIPTION "A tracing JIT tensor compiler" LANGUAGES C CXX)

option(TFC_BUILD_TESTS "Build the tests, examples and benchmark" ${PROJECT_IS_TOP_LEVEL})

include(cmake/Settings.cmake)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)

foreach(folder runtime compiler frontend stdlib tools)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()

if(TFC_BUILD_TESTS AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/tests/CMakeLists.txt)
  enable_testing()
  add_subdirectory(tests)
endif()
