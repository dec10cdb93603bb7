# Each file of workloads/ registers its own. The programs of peers/ are built by compare.py.
file(GLOB workloads CONFIGURE_DEPENDS workloads/*.cpp)
add_executable(tfc-bench main.cpp workload.cpp ${workloads})
tfc_configure(tfc-bench)
target_link_libraries(tfc-bench PRIVATE tfc)

add_executable(tfc-fit fit.cpp)
tfc_configure(tfc-fit)
target_link_libraries(tfc-fit PRIVATE tfc)

add_executable(tfc-against-c against_c.cpp)
tfc_configure(tfc-against-c)
target_compile_options(tfc-against-c PRIVATE -O3 -march=native)
target_link_libraries(tfc-against-c PRIVATE tfc)

add_executable(tfc-all-reduce all_reduce.cpp)
tfc_configure(tfc-all-reduce)
target_link_libraries(tfc-all-reduce PRIVATE tfc)
