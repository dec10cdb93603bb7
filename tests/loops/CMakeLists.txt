tfc_script_tests(loops cpu sim cuda)
