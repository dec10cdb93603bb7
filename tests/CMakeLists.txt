find_package(Catch2 REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/ScriptTests.cmake)

# Catch2's main, and the helpers of support/.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(tfc_test_support STATIC ${support_sources})
tfc_configure(tfc_test_support)
target_include_directories(tfc_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(tfc_test_support PUBLIC TFC_CATCH_MAJOR=${Catch2_VERSION_MAJOR})
# Tests spend their time in the library, so optimising them would only slow the build.
target_compile_options(tfc_test_support PUBLIC -O0)
target_link_libraries(tfc_test_support PUBLIC tfc Catch2::Catch2 fmt::fmt)

# Holds the precompiled header that all tests share.
add_library(tfc_test_header OBJECT support/precompiled/header.cpp)
tfc_configure(tfc_test_header)
target_link_libraries(tfc_test_header PRIVATE tfc_test_support)
target_precompile_headers(tfc_test_header PRIVATE support/catch.h)
set_target_properties(tfc_test_header PROPERTIES POSITION_INDEPENDENT_CODE OFF)

# tfc_test(NAME SOURCE...) builds and registers build/test-NAME, which runs in the repository's root.
function(tfc_test name)
  add_executable(test-${name} ${ARGN})
  tfc_configure(test-${name})
  target_link_libraries(test-${name} PRIVATE tfc_test_support)
  set_target_properties(test-${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_precompile_headers(test-${name} REUSE_FROM tfc_test_header)
  add_test(NAME ${name} COMMAND test-${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

# Each folder is one program, unless it brings its own rules.
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
list(REMOVE_ITEM entries support)
foreach(folder ${entries})
  file(GLOB own_rules CONFIGURE_DEPENDS ${folder}/CMakeLists.txt)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(own_rules)
    add_subdirectory(${folder})
  elseif(sources)
    tfc_test(${folder} ${sources})
  endif()
endforeach()

# NVRTC needs no GPU, so where it is installed it checks the CUDA text of each kernel that `sim` runs.
if(NOT TFC_SANITIZE)
  set_tests_properties(stdlib PROPERTIES ENVIRONMENT TFC_SIM_NVRTC=1)
endif()

# A call locks each of its variables, and ThreadSanitizer's search for deadlocks stops at a thread's 65th lock.
set_tests_properties(stdlib PROPERTIES ENVIRONMENT_MODIFICATION TSAN_OPTIONS=path_list_append:detect_deadlocks=0)
