# Installs what CMakeLists.txt builds, as the same package that meson installs.
include(GNUInstallDirs)
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/sluice")

if(TARGET sluice-records)
  # A program's own run path is not searched for libsluice on our behalf.
  set_property(TARGET sluice-records APPEND PROPERTY INSTALL_RPATH
    "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>")
  install(DIRECTORY include/sluice TYPE INCLUDE)
else()
  install(DIRECTORY include/sluice TYPE INCLUDE PATTERN records EXCLUDE)
endif()
install(TARGETS ${libraries} EXPORT sluice-targets
  INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT sluice-targets NAMESPACE sluice:: DESTINATION "${package_dir}")

configure_file(packaging/sluice-config-version.cmake.in sluice-config-version.cmake @ONLY)
install(FILES packaging/sluice-config.cmake "${PROJECT_BINARY_DIR}/sluice-config-version.cmake"
  DESTINATION "${package_dir}")

install(FILES packaging/gdb/sluice_printers.py DESTINATION "${CMAKE_INSTALL_DATADIR}/sluice/gdb")
