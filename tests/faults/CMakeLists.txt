tfc_test(faults process_test.cpp)
tfc_python_tests(faults)
