add_executable(tfc-trajectories trajectories.cpp)
tfc_configure(tfc-trajectories)
target_compile_options(tfc-trajectories PRIVATE -O0)
target_link_libraries(tfc-trajectories PRIVATE tfc)
