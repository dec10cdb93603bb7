# The bindings are part of the library, so that a C++ program can load scripts too.
tfc_objects(tfc_binding_objects bindings/*.cpp)
target_include_directories(tfc_binding_objects PRIVATE $<TARGET_PROPERTY:tfc,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(tfc_binding_objects PRIVATE $<$<CONFIG:Release>:-Os>)
target_sources(tfc PRIVATE $<TARGET_OBJECTS:tfc_binding_objects>)

find_package(CLI11 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(tfc_cli ${cli_sources})
tfc_configure(tfc_cli)
add_executable(tfc::cli ALIAS tfc_cli)
set_target_properties(tfc_cli PROPERTIES OUTPUT_NAME tfc EXPORT_NAME cli)
target_compile_definitions(tfc_cli PRIVATE TFC_VERSION="${PROJECT_VERSION}")
target_compile_options(tfc_cli PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(tfc_cli PRIVATE tfc CLI11::CLI11 PkgConfig::libedit)

if(TFC_BUILD_TESTS)
  add_subdirectory(bench)
  # Each file of workloads has a registration of the same name.
  set_target_properties(tfc-bench PROPERTIES UNITY_BUILD OFF)
  add_subdirectory(compare)
  add_subdirectory(fuzz)
  add_subdirectory(fuzz_parsers)
endif()
