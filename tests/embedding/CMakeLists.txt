file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tfc_test(embedding ${sources})

# For a baseline processor, so that the test can be taken to another machine.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(baseline cpu:x86-64-v2)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(baseline cpu:aarch64)
endif()
tfc_compile(model model.tfc TARGET ${baseline})
target_link_libraries(test-embedding PRIVATE model)

find_library(TFC_NVRTC nvrtc PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES lib64)
if(TFC_NVRTC)
  tfc_compile(gpu_model model.tfc TARGET cuda)
  target_link_libraries(test-embedding PRIVATE gpu_model)
  set_source_files_properties(compiled_test.cpp gpu_host_test.cpp PROPERTIES COMPILE_DEFINITIONS TFC_HAS_GPU_MODEL)
endif()

add_library(nvtx_tool MODULE helpers/nvtx_tool.cpp)
add_library(dlpack_peer MODULE helpers/dlpack_peer.cpp)
target_link_libraries(dlpack_peer PRIVATE tfc)
tfc_python_tests(embedding)
