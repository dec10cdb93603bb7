# Tests that drive build/tfc.

# Runs each script of the calling folder on each device. A script passes by printing "ok" last.
function(tfc_script_tests group)
  file(GLOB scripts CONFIGURE_DEPENDS *.tfc)
  foreach(script ${scripts})
    cmake_path(GET script STEM name)
    foreach(device ${ARGN})
      add_test(NAME ${group}.${name}.${device} COMMAND tfc_cli run ${script} --device ${device})
      set_tests_properties(${group}.${name}.${device} PROPERTIES PASS_REGULAR_EXPRESSION "(^|\n)ok\n$"
                           SKIP_REGULAR_EXPRESSION "^error: (cannot use cuda|compiling for a GPU needs NVRTC)")
    endforeach()
  endforeach()
endfunction()

# Runs each Python test file of the calling folder. tools/requirements.txt lists what they need.
function(tfc_python_tests group)
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  file(GLOB modules CONFIGURE_DEPENDS test_*.py)
  foreach(module ${modules})
    cmake_path(GET module STEM name)
    string(REPLACE "test_" "${group}." name ${name})
    add_test(NAME ${name} COMMAND Python3::Interpreter -B -m pytest ${module})
    set_tests_properties(${name} PROPERTIES LABELS python ENVIRONMENT
                         "TFC_BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_BINARY_DIR}/python;CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER}")
  endforeach()
endfunction()
