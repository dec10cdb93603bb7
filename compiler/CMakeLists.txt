tfc_objects(tfc_compiler_objects *.cpp shape/*.cpp ir/*.cpp transform/*.cpp autodiff/*.cpp fusion/*.cpp schedule/*.cpp
            lower/*.cpp interp/*.cpp sim/*.cpp backend/cuda/*.cpp)
target_link_libraries(tfc_compiler_objects PUBLIC tfc_runtime_objects)
