tfc_objects(tfc_runtime_objects *.cpp cuda/*.cpp)
target_include_directories(tfc_runtime_objects PUBLIC include)
target_link_libraries(tfc_runtime_objects PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

add_subdirectory(files)
