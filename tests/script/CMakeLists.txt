tfc_script_tests(script interp cpu sim cuda)
tfc_python_tests(script)
