# Compiler settings that every target of tfc shares.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  set(CMAKE_CXX_FLAGS_RELEASE "-O2")
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
endif()

set(TFC_SANITIZE "" CACHE STRING "With Clang: address, which includes undefined behaviour and libFuzzer, or thread")
if(TFC_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only")
  string(REPLACE address address,undefined,fuzzer-no-link sanitizers ${TFC_SANITIZE})
  # Generated kernels have no signatures for the function check, and LLVM has no type information for the vptr check.
  add_compile_options(-fsanitize=${sanitizers} -fno-sanitize=function,vptr -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${sanitizers})
endif()

find_program(TFC_CCACHE ccache)
if(TFC_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${TFC_CCACHE})
endif()

# Headers take longer to compile than the code that uses them. With CMAKE_UNITY_BUILD, each folder reads them once.
function(tfc_group_by_folder target)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
endfunction()

# Gives a target the project's warnings, include root and unity groups.
function(tfc_configure target)
  if(CMAKE_UNITY_BUILD)
    tfc_group_by_folder(${target})
  endif()
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare
                         -ffunction-sections -fdata-sections -fno-semantic-interposition)
  # On Arm a char has no sign, and compilers fuse a product with a sum, so that `interp` and folded constants would
  # round otherwise than kernels do.
  if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    target_compile_options(${target} PRIVATE -fsigned-char -ffp-contract=off)
  endif()
  target_link_libraries(${target} PRIVATE fmt::fmt)
endfunction()

# An object library of the .cpp files that match the patterns after the name.
function(tfc_objects target)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${target} OBJECT ${sources})
  tfc_configure(${target})
endfunction()
