# A script reads its files from the working directory.
tfc_script_tests(cases interp cpu sim cuda)
get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
