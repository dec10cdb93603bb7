# Each file of workloads/ registers its own. The programs of peers/ are built by compare.py.
file(GLOB workloads CONFIGURE_DEPENDS workloads/*.cpp)
add_executable(tfc-bench main.cpp workload.cpp ${workloads})
tfc_configure(tfc-bench)
target_link_libraries(tfc-bench PRIVATE tfc)

add_executable(tfc-fit fit.cpp)
tfc_configure(tfc-fit)
target_link_libraries(tfc-fit PRIVATE tfc)
