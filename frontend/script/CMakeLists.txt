tfc_objects(tfc_script_objects *.cpp */*.cpp)
target_include_directories(tfc_script_objects PUBLIC ../include)
target_link_libraries(tfc_script_objects PUBLIC tfc_runtime_objects)
# Scripts spend their time in kernels, so the evaluator is built for size, which also builds it faster.
target_compile_options(tfc_script_objects PRIVATE $<$<CONFIG:Release>:-Os>)
