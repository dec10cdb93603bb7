tfc_script_tests(sparse cpu sim cuda)
