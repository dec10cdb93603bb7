# The shared library: the standard library, and everything below it.

file(GLOB sources CONFIGURE_DEPENDS *.cpp */*.cpp)
add_library(tfc SHARED ${sources})
add_library(tfc::tfc ALIAS tfc)
tfc_configure(tfc)
target_compile_features(tfc PUBLIC cxx_std_20)
foreach(folder runtime frontend stdlib)
  target_include_directories(tfc PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${folder}/include>)
endforeach()
foreach(part runtime compiler dsl script files)
  target_link_libraries(tfc PRIVATE tfc_${part}_objects)
endforeach()
set_target_properties(tfc PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
# The disk cache tells builds apart by this hash.
target_link_options(tfc PRIVATE LINKER:--build-id)
# Static dependencies stay hidden, so that they cannot clash with a host program's own LLVM.
target_link_options(tfc PRIVATE LINKER:--exclude-libs,ALL LINKER:--gc-sections LINKER:-Bsymbolic-functions )
# It stays usable until the process is gone: its statics are never destroyed, and dlclose leaves its threads their code.
set(exit_handlers ${PROJECT_SOURCE_DIR}/runtime/shared/exit_handlers.cpp)
target_sources(tfc PRIVATE ${exit_handlers})
target_link_options(tfc PRIVATE LINKER:-z,nodelete)
# A sanitizer registers its own exit handlers before it is ready to check anything.
set_source_files_properties(${exit_handlers} PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
if(NOT TFC_SANITIZE)
  target_link_options(tfc PRIVATE LINKER:-z,defs)
endif()

# They are loaded at run time, from beside the library.
get_property(plugins GLOBAL PROPERTY TFC_MPI_PLUGINS)
if(plugins)
  add_dependencies(tfc ${plugins})
  get_target_property(folder tfc LIBRARY_OUTPUT_DIRECTORY)
  if(NOT folder)
    set_target_properties(${plugins} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  endif()
endif()
