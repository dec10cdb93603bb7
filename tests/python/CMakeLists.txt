if(TFC_BUILD_PYTHON)
  tfc_python_tests(python)
endif()
