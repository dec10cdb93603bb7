# The package `tfc`. In the build tree it is python/tfc, and the component `python` installs it as a wheel has it.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(tfc_python NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${sources})
tfc_configure(tfc_python)
target_compile_definitions(tfc_python PRIVATE TFC_VERSION="${PROJECT_VERSION}")
target_link_libraries(tfc_python PRIVATE tfc)
set(package ${CMAKE_CURRENT_BINARY_DIR}/tfc)
# The module and the library must agree on the tables of the classes that both use, which hidden ones would not.
set_target_properties(tfc_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
                      CXX_VISIBILITY_PRESET default INSTALL_RPATH "$ORIGIN/lib")

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tfc tfc/*.py tfc/*.pyi tfc/py.typed)
foreach(module ${modules})
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tfc/${module} ${package}/${module} SYMBOLIC)
  install(FILES tfc/${module} DESTINATION tfc/${folder} COMPONENT python EXCLUDE_FROM_ALL)
endforeach()

set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS tfc_python DESTINATION tfc ${in_wheel})
install(TARGETS tfc_cli DESTINATION tfc/bin ${in_wheel})
get_property(plugins GLOBAL PROPERTY TFC_MPI_PLUGINS)
install(TARGETS tfc_runtime ${plugins} DESTINATION tfc/lib ${in_wheel})
install(FILES ${PROJECT_SOURCE_DIR}/runtime/include/tfc/runtime.h DESTINATION tfc/include/tfc ${in_wheel})
# A wheel holds no links, so the library goes in under the one name that its users ask for.
install(PROGRAMS $<TARGET_FILE:tfc> DESTINATION tfc/lib RENAME $<TARGET_SONAME_FILE_NAME:tfc> ${in_wheel})
