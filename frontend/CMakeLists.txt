tfc_objects(tfc_dsl_objects *.cpp dsl/*.cpp)
target_include_directories(tfc_dsl_objects PUBLIC include)
target_link_libraries(tfc_dsl_objects PUBLIC tfc_compiler_objects)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/script/CMakeLists.txt)
  add_subdirectory(script)
endif()
