tfc_script_tests(linalg cpu sim cuda)
