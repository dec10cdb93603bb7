tfc_script_tests(cases interp cpu sim cuda)
add_subdirectory(tables)
