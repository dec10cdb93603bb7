# Stand-ins for NVIDIA's libraries, laid out as a toolkit. They and their test stay out of the build's top folder, where
# other programs would find them and tools/bundle.sh would pack them.
set(toolkit ${PROJECT_BINARY_DIR}/cuda-stand-in)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${toolkit}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${toolkit})

function(tfc_stand_in name version)
  add_library(stand_in_${name} SHARED ${ARGN})
  tfc_configure(stand_in_${name})
  target_compile_options(stand_in_${name} PRIVATE -O0)
  set_target_properties(stand_in_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version})
endfunction()

tfc_stand_in(cuda 1 stand_in/driver.cpp stand_in/machine.cpp)
tfc_stand_in(nvrtc 12 stand_in/nvrtc.cpp)
tfc_stand_in(cublasLt 12 stand_in/cublas_lt.cpp)
# Tests copy it under the file names of other versions. With a SONAME, the loader would take all copies for one library.
set_target_properties(stand_in_nvrtc PROPERTIES NO_SONAME ON)
target_link_libraries(stand_in_nvrtc PRIVATE ${CMAKE_DL_LIBS})
target_link_libraries(stand_in_cublasLt PRIVATE stand_in_cuda)

set(model ${CMAKE_CURRENT_BINARY_DIR}/stand_in_model)
add_custom_command(OUTPUT ${model}.o ${model}.h
                   COMMAND ${CMAKE_COMMAND} -E env CUDA_HOME=${toolkit} $<TARGET_FILE:tfc_cli>
                           compile ${CMAKE_CURRENT_SOURCE_DIR}/model.tfc --target cuda -o ${model}.o
                   DEPENDS model.tfc tfc_cli stand_in_nvrtc
                   VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tfc_test(cuda ${sources} ${model}.o ${model}.h)
target_include_directories(test-cuda PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(test-cuda PRIVATE TFC_STAND_IN_TOOLKIT="${toolkit}")
target_link_libraries(test-cuda PRIVATE stand_in_cuda)
# RPATH, unlike RUNPATH, is searched before LD_LIBRARY_PATH, where a real driver may be.
target_link_options(test-cuda PRIVATE LINKER:--disable-new-dtags)
add_dependencies(test-cuda stand_in_cublasLt)

tfc_python_tests(cuda)
