# The generator is a library of its own, since the property test runs it too.
add_library(tfc_fuzz STATIC builder.cpp error_bounds.cpp long_programs.cpp long_rules.cpp patterns.cpp reference.cpp
            rules.cpp script.cpp short_programs.cpp shrink.cpp)
tfc_configure(tfc_fuzz)
target_compile_options(tfc_fuzz PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(tfc_fuzz PUBLIC tfc)

add_executable(tfc-fuzz main.cpp)
tfc_configure(tfc-fuzz)
target_compile_options(tfc-fuzz PRIVATE -O0)
target_link_libraries(tfc-fuzz PRIVATE tfc_fuzz CLI11::CLI11)
