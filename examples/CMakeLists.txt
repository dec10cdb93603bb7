# Each C++ example is a program: build/example-NAME.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(example-${name} ${source})
  tfc_configure(example-${name})
  # An example spends its time in kernels.
  target_compile_options(example-${name} PRIVATE -O0)
  target_link_libraries(example-${name} PRIVATE tfc::tfc)
endforeach()
