tfc_python_tests(docs)
