tfc_objects(tfc_runtime_objects cuda/*.cpp device/*.cpp distributed/*.cpp mapped/*.cpp memory/*.cpp model/*.cpp
            plan/*.cpp profile/*.cpp support/*.cpp threads/*.cpp)
target_include_directories(tfc_runtime_objects PUBLIC include)
target_link_libraries(tfc_runtime_objects PUBLIC Threads::Threads ${CMAKE_DL_LIBS} PRIVATE nlohmann_json::nlohmann_json)

add_subdirectory(mpi)

# What programs that were compiled ahead of time link with.
add_library(tfc_runtime STATIC $<TARGET_OBJECTS:tfc_runtime_objects> standalone/formatting.cpp)
add_library(tfc::runtime ALIAS tfc_runtime)
set_target_properties(tfc_runtime PROPERTIES EXPORT_NAME runtime)
target_include_directories(tfc_runtime PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                           PRIVATE $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(tfc_runtime INTERFACE stdc++ m pthread ${CMAKE_DL_LIBS})

if(NOT TFC_RUNTIME_ONLY)
  add_subdirectory(files)
endif()
