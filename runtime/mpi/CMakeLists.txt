# A plug-in for each family of MPI whose headers are installed. None links with MPI, which the runtime loads first.

find_package(PkgConfig QUIET)
if(NOT PKG_CONFIG_FOUND OR CMAKE_CROSSCOMPILING)
  return()
endif()

function(tfc_mpi_plugin name package)
  pkg_check_modules(${name} QUIET ${package})
  if(NOT ${name}_FOUND)
    return()
  endif()
  add_library(${name} MODULE plugin.cpp)
  tfc_configure(${name})
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
  target_include_directories(${name} PRIVATE ../include)
  target_include_directories(${name} SYSTEM PRIVATE ${${name}_INCLUDE_DIRS})
  target_compile_definitions(${name} PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_link_options(${name} PRIVATE LINKER:--as-needed)
  set_property(GLOBAL APPEND PROPERTY TFC_MPI_PLUGINS ${name})
endfunction()

tfc_mpi_plugin(tfc_openmpi ompi-c)
tfc_mpi_plugin(tfc_mpich mpich)
