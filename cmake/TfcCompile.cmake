# Has CMake translate the absolute paths of a depfile for Ninja, whatever version the including project asks for.
cmake_policy(SET CMP0116 NEW)

# Gives the tfc that can run during the build: the package's own, unless it has none or that is for another machine.
function(tfc_find_command result)
  if(NOT TFC_EXECUTABLE AND TARGET tfc::cli)
    get_target_property(is_imported tfc::cli IMPORTED)
    # CMake puts the emulator only before programs that the project itself builds.
    if(NOT CMAKE_CROSSCOMPILING OR (CMAKE_CROSSCOMPILING_EMULATOR AND NOT is_imported))
      set(${result} tfc::cli PARENT_SCOPE)
      return()
    endif()
  endif()
  find_program(TFC_EXECUTABLE tfc NO_CMAKE_PATH NO_CMAKE_FIND_ROOT_PATH DOC "A tfc for the machine that builds")
  if(NOT TFC_EXECUTABLE)
    message(FATAL_ERROR "tfc_compile needs a tfc that runs on this machine: put one on the PATH, or set TFC_EXECUTABLE")
  endif()
  set(${result} ${TFC_EXECUTABLE} PARENT_SCOPE)
endfunction()

# In a build for another architecture, `cpu` cannot mean this machine's processor, and means that architecture's baseline.
function(tfc_choose_target result target)
  string(REPLACE arm64 aarch64 architecture "${CMAKE_SYSTEM_PROCESSOR}")
  if(CMAKE_CROSSCOMPILING AND architecture AND NOT architecture STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
    if(target MATCHES "^cuda")
      message(FATAL_ERROR "tfc_compile cannot make an object for a GPU in a build for another architecture")
    elseif(target MATCHES "^(cpu)?$")
      string(REPLACE x86_64 x86-64 target cpu:${architecture})
    endif()
  endif()
  set(${result} "${target}" PARENT_SCOPE)
endfunction()

# tfc_compile(NAME SCRIPT [ENTRY function...] [TARGET cpu[:ARCH]|cuda[:sm_NN]] [SIZES n=128 t=1..64...] [WEIGHTS file]
#             [RANKS n] [DEPENDS file...])
#
# Compiles a script's annotated functions ahead of time into the static library NAME. A program that links with it can
# include "NAME.h", and gets tfc::runtime. It is compiled again when the script changes, or one that it imports.
# WEIGHTS is the .safetensors file to write, relative to the build folder.
# DEPENDS lists the data files that the scripts read.
function(tfc_compile name script)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "TARGET;WEIGHTS;RANKS" "ENTRY;SIZES;DEPENDS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "tfc_compile does not take '${arg_UNPARSED_ARGUMENTS}'")
  endif()
  cmake_path(ABSOLUTE_PATH script)
  list(TRANSFORM arg_ENTRY PREPEND --entry=)
  tfc_find_command(command)
  tfc_choose_target(arg_TARGET "${arg_TARGET}")
  list(TRANSFORM arg_TARGET PREPEND --target=)
  list(TRANSFORM arg_RANKS PREPEND --ranks=)
  set(weights "")
  if(arg_WEIGHTS)
    cmake_path(ABSOLUTE_PATH arg_WEIGHTS BASE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    set(weights --weights=${arg_WEIGHTS})
  endif()
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name}.compiled)
  add_custom_command(OUTPUT ${folder}/${name}.o ${folder}/${name}.h ${arg_WEIGHTS}
                     COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
                     COMMAND ${command} compile ${script} ${arg_SIZES} ${arg_ENTRY} ${arg_TARGET} -o ${folder}/${name}.o
                             ${weights} ${arg_RANKS} --depfile ${folder}/${name}.d
                     DEPENDS ${script} ${arg_DEPENDS} ${command}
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
