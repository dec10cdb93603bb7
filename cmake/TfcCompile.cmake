# Has CMake translate the absolute paths of a depfile for Ninja, whatever version the including project asks for.
cmake_policy(SET CMP0116 NEW)

# tfc_compile(NAME SCRIPT [ENTRY function...] [TARGET cpu[:ARCH]|cuda[:sm_NN]] [SIZES n=128...] [DEPENDS file...])
#
# Compiles a script's annotated functions ahead of time into the static library NAME. A program that links with it can
# include "NAME.h", and gets tfc::runtime. It is compiled again when the script changes, or one that it imports.
# DEPENDS lists the data files that the scripts read.
function(tfc_compile name script)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "TARGET" "ENTRY;SIZES;DEPENDS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "tfc_compile does not take '${arg_UNPARSED_ARGUMENTS}'")
  endif()
  cmake_path(ABSOLUTE_PATH script)
  list(TRANSFORM arg_ENTRY PREPEND --entry=)
  list(TRANSFORM arg_TARGET PREPEND --target=)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name}.compiled)
  add_custom_command(OUTPUT ${folder}/${name}.o ${folder}/${name}.h
                     COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
                     COMMAND tfc::cli compile ${script} ${arg_SIZES} ${arg_ENTRY} ${arg_TARGET} -o ${folder}/${name}.o
                             --depfile ${folder}/${name}.d
                     DEPENDS ${script} ${arg_DEPENDS} tfc::cli
                     DEPFILE ${folder}/${name}.d
                     WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
                     VERBATIM)
  add_library(${name} STATIC ${folder}/${name}.o ${folder}/${name}.h)
  # An archive needs no compiler, but CMake wants the name of a language that the project has.
  if(CMAKE_C_COMPILER_LOADED)
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
  else()
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  endif()
  target_include_directories(${name} INTERFACE ${folder})
  target_link_libraries(${name} INTERFACE tfc::runtime)
endfunction()
