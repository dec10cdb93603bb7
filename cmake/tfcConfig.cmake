# find_package(tfc) gives tfc::tfc, tfc::runtime, tfc::cli and tfc_compile().
# A package that was built with TFC_RUNTIME_ONLY has only tfc::runtime and tfc_compile().

include(${CMAKE_CURRENT_LIST_DIR}/tfcTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/TfcCompile.cmake)
