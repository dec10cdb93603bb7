tfc_test(bench checks_test.cpp ${PROJECT_SOURCE_DIR}/tools/bench/workload.cpp)
