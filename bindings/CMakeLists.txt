# The table is part of the library, so that a C++ program can load scripts too.
tfc_objects(tfc_binding_objects *.cpp)
target_include_directories(tfc_binding_objects PRIVATE $<TARGET_PROPERTY:tfc,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(tfc_binding_objects PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(tfc_binding_objects PRIVATE $<$<CONFIG:Release>:-Os>)
target_sources(tfc PRIVATE $<TARGET_OBJECTS:tfc_binding_objects>)
