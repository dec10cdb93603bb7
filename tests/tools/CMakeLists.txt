tfc_python_tests(tools)
