tfc_python_tests(examples)
