tfc_test(faults process_test.cpp)
tfc_python_tests(faults)

add_executable(test-host host.cpp)
tfc_configure(test-host)
target_compile_options(test-host PRIVATE -O0)
target_link_libraries(test-host PRIVATE tfc Threads::Threads)
