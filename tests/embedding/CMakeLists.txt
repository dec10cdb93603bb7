file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tfc_test(embedding ${sources})

add_library(nvtx_tool MODULE helpers/nvtx_tool.cpp)
add_library(dlpack_peer MODULE helpers/dlpack_peer.cpp)
target_link_libraries(dlpack_peer PRIVATE tfc)
tfc_python_tests(embedding)
