tfc_objects(tfc_dsl_objects dsl/*/*.cpp export/*.cpp interop/*.cpp jit/*.cpp report/*.cpp)
target_include_directories(tfc_dsl_objects PUBLIC include)
target_link_libraries(tfc_dsl_objects PUBLIC tfc_compiler_objects PRIVATE nlohmann_json::nlohmann_json)

add_subdirectory(script)
