# Installs mri-train and the package for find_package(mri).

include(CMakePackageConfigHelpers)

# It looks beside itself first, so it moves with a prefix that also holds its dependencies.
set_target_properties(mri-train PROPERTIES INSTALL_RPATH "$ORIGIN/../lib" INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS mri-train)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/licenses/mri-train)

set(destination ${CMAKE_INSTALL_LIBDIR}/cmake/mri)
install(EXPORT mri NAMESPACE mri:: FILE mriTargets.cmake DESTINATION ${destination})
configure_file(cmake/mriConfig.cmake.in package/mriConfig.cmake @ONLY)
write_basic_package_version_file(package/mriConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/Import.cmake "${PROJECT_BINARY_DIR}/package/mriConfig.cmake"
  "${PROJECT_BINARY_DIR}/package/mriConfigVersion.cmake" DESTINATION ${destination})
