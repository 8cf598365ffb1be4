# What `cmake --install` copies, in the components runtime, compiler and programs. Nothing that is
# installed names the prefix, so the whole may be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(templates "${CMAKE_CURRENT_LIST_DIR}/package")
set(staging "${PROJECT_BINARY_DIR}/package")
set(cmake_folder "${CMAKE_INSTALL_LIBDIR}/cmake/tenon")
set(pkgconfig_folder "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

# For the pkg-config files.
file(RELATIVE_PATH pkgconfig_to_headers "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig"
     "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(TRANSFORM CMAKE_DL_LIBS PREPEND " -l" OUTPUT_VARIABLE dl_flags)

# Installs tenon_PART as tenon::PART, with its header and PKGCONFIG.pc.
function(tenon_install_library part pkgconfig)
  set_target_properties(tenon_${part} PROPERTIES EXPORT_NAME ${part})
  install(TARGETS tenon_${part} EXPORT tenon-${part} COMPONENT ${part}
          INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
  install(EXPORT tenon-${part} NAMESPACE tenon:: FILE ${part}.cmake DESTINATION "${cmake_folder}"
          COMPONENT ${part})
  install(FILES include/tenon/${part}.h DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/tenon"
          COMPONENT ${part})
  configure_file("${templates}/${pkgconfig}.pc.in" "${staging}/${pkgconfig}.pc" @ONLY)
  install(FILES "${staging}/${pkgconfig}.pc" DESTINATION "${pkgconfig_folder}" COMPONENT ${part})
endfunction()

tenon_install_library(runtime tenon)
install(FILES include/tenon/host_function.h DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/tenon"
        COMPONENT runtime)
write_basic_package_version_file("${staging}/tenon-config-version.cmake"
                                 COMPATIBILITY SameMinorVersion)
install(FILES "${templates}/tenon-config.cmake" "${staging}/tenon-config-version.cmake"
        DESTINATION "${cmake_folder}" COMPONENT runtime)

if(TENON_PROGRAMS)
  install(TARGETS tenon-run COMPONENT programs)
endif()

if(TENON_COMPILER)
  tenon_install_library(compiler tenon-compiler)
  install(FILES include/tenon/kernel.h DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/tenon"
          COMPONENT compiler)
  install(TARGETS tenon COMPONENT programs)
endif()
