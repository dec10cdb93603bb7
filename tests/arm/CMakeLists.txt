tfc_python_tests(arm)
