# `cmake --install`, and `cpack` for a .deb and a tarball.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

get_property(plugins GLOBAL PROPERTY TFC_MPI_PLUGINS)
install(TARGETS ${plugins} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(TARGETS tfc_runtime EXPORT tfcTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY runtime/include/ TYPE INCLUDE)
if(NOT TFC_RUNTIME_ONLY)
  file(RELATIVE_PATH library_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(tfc_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${library_from_program};$ORIGIN/../lib")
  install(TARGETS tfc tfc_cli EXPORT tfcTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY frontend/include/ stdlib/include/ TYPE INCLUDE)
  install(DIRECTORY docs examples TYPE DOC PATTERN CMakeLists.txt EXCLUDE)
  install(FILES README.md TYPE DOC)
  install(FILES cmake/aarch64-linux-gnu.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/tfc)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tfc)
write_basic_package_version_file(tfcConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT tfcTargets NAMESPACE tfc:: DESTINATION ${package_folder})
install(FILES cmake/tfcConfig.cmake cmake/TfcCompile.cmake ${PROJECT_BINARY_DIR}/tfcConfigVersion.cmake
        DESTINATION ${package_folder})

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_VENDOR "The tfc project")
set(CPACK_PACKAGE_CONTACT "The tfc project")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
include(CPack)
