tfc_python_tests(files)
