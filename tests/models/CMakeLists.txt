tfc_python_tests(models)
