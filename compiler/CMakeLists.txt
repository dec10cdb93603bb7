tfc_objects(tfc_compiler_objects *.cpp shape/*.cpp ir/*.cpp transform/*.cpp transform/chain/*.cpp transform/rows/*.cpp
            transform/stages/*.cpp transform/threads/*.cpp autodiff/*.cpp cluster/*.cpp emit/*.cpp
            schedule/*.cpp schedule/product/*.cpp schedule/chain/*.cpp fusion/*.cpp plan/*.cpp interp/*.cpp sim/*.cpp
            backend/cuda/*.cpp backend/llvm/*.cpp backend/math/*.cpp)
target_link_libraries(tfc_compiler_objects PUBLIC tfc_runtime_objects)

# LLVM's package accepts only its exact version, so llvm-config says where one is. LLVM_DIR chooses another.
find_program(TFC_LLVM_CONFIG NAMES llvm-config-19 llvm-config-20 llvm-config-21 llvm-config-22 llvm-config)
execute_process(COMMAND ${TFC_LLVM_CONFIG} --cmakedir OUTPUT_VARIABLE llvm_package OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(LLVM REQUIRED CONFIG HINTS ${llvm_package})
if(LLVM_VERSION_MAJOR LESS 19)
  message(FATAL_ERROR "tfc needs LLVM 19 or later, but found ${LLVM_PACKAGE_VERSION} in ${LLVM_DIR}")
endif()

# Either architecture compiles ahead of time for the other, if this LLVM was built with it.
set(llvm_components orcjit scalaropts nativecodegen)
foreach(architecture X86 AArch64)
  if(architecture IN_LIST LLVM_TARGETS_TO_BUILD)
    list(APPEND llvm_components ${architecture}CodeGen)
  endif()
endforeach()

# Linked statically and hidden, so that it cannot clash with a host program's own LLVM.
llvm_map_components_to_libnames(llvm_libraries ${llvm_components})
target_link_libraries(tfc_compiler_objects PRIVATE ${llvm_libraries})
target_include_directories(tfc_compiler_objects SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_options(tfc_compiler_objects INTERFACE LINKER:--exclude-libs,ALL LINKER:--gc-sections,--as-needed
                    LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/backend/llvm/hide_llvm.map)
# An LLVM from outside the distribution, such as conda-forge's, may come from a later assembler than the linker knows.
# GNU ld 2.40 then "relaxes" each push of an address from the GOT into a call of that address, and LLVM crashes.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT LLVM_LIBRARY_DIR MATCHES "^/usr/lib")
  target_link_options(tfc_compiler_objects INTERFACE LINKER:--no-relax)
endif()

set_source_files_properties(fusion/placement.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# LLVM's headers take so long that its users are one unit in every build.
file(GLOB llvm_users CONFIGURE_DEPENDS backend/llvm/*.cpp)
set_source_files_properties(${llvm_users} PROPERTIES UNITY_GROUP llvm)
set_target_properties(tfc_compiler_objects PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
