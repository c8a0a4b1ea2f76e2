# What `cmake --install`, the .deb files and the wheel hold. An installed tree works wherever it is moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME nnport)
set(private_folder ${CMAKE_INSTALL_LIBDIR}/nnport)

# ---- Libraries and headers, for find_package and pkg-config. ----

set_target_properties(nnport-tflite PROPERTIES EXPORT_NAME tflite INSTALL_RPATH "$ORIGIN")
install(TARGETS neuralnetworks nnport-tflite EXPORT nnport INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/nnport TYPE INCLUDE)
install(DIRECTORY include/android TYPE INCLUDE FILES_MATCHING PATTERN NeuralNetworks*.h)

# What bears another project's name lies in a folder of its own, where only those who ask find it.
set(ndk_headers ${CMAKE_INSTALL_INCLUDEDIR}/nnport/ndk)
install(TARGETS android nativewindow EXPORT nnport DESTINATION ${private_folder}/ndk
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} ${ndk_headers})
install(DIRECTORY include/android DESTINATION ${ndk_headers} PATTERN NeuralNetworks*.h EXCLUDE)
set_target_properties(tensorflowlite_c PROPERTIES INSTALL_RPATH "$ORIGIN/../..;$ORIGIN")
install(TARGETS tensorflowlite_c EXPORT nnport DESTINATION ${private_folder}/standin
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/nnport/standin)

install(EXPORT nnport NAMESPACE nnport:: FILE nnportConfig.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/nnport)
write_basic_package_version_file(nnportConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/nnportConfigVersion.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/nnport)

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(name nnport nnport-tflite nnport-android nnport-tensorflowlite-c)
    configure_file(cmake/${name}.pc.in ${name}.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
install(FILES LICENSE TYPE DOC RENAME copyright)
if(NNPORT_BUNDLED_LICENCES)
    install(DIRECTORY ${NNPORT_BUNDLED_LICENCES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses/bundled)
endif()

# ---- Programs and plug-ins. ----

if(TARGET nnport)
    file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_target_properties(nnport PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
    install(TARGETS nnport)
    install(FILES docs/nnport.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
if(TARGET nnport-host)
    install(TARGETS nnport-host DESTINATION ${private_folder})
endif()
install(DIRECTORY DESTINATION ${private_folder}/drivers)

# Each plug-in is a package of its own, so that nobody gets its libraries unasked.
file(GLOB plugins RELATIVE ${PROJECT_SOURCE_DIR}/plugins plugins/*)
foreach(name ${plugins})
    if(TARGET plugin_${name})
        install(TARGETS plugin_${name} DESTINATION ${private_folder} COMPONENT ${name})
        string(TOUPPER ${name} component)
        set(CPACK_COMPONENT_${component}_DEPENDS nnport)
    endif()
endforeach()

# ---- The .deb files. ----

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The nnport maintainers")
set(CPACK_PACKAGE_DESCRIPTION "A drop-in libneuralnetworks.so with a fast CPU engine, and a runner of .tflite models.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_ENABLE_COMPONENT_DEPENDS ON)
set(CPACK_DEBIAN_NNPORT_PACKAGE_NAME nnport)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
