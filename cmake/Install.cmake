# Three components. `programs` is a relocatable folder: bin/, and in lib/ every library that it needs
# apart from glibc. `tests` adds the test program to it. `development` is for find_package(rnsign).

# rnsign_install(COMPONENT TARGET...)
function(rnsign_install component)
  # Otherwise CMake pads the built program's search path with empty entries, which stand for
  # whatever folder it is run in.
  set_target_properties(${ARGN} PROPERTIES
    INSTALL_RPATH "$ORIGIN/../lib" BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${ARGN} RUNTIME_DEPENDENCY_SET ${component} RUNTIME DESTINATION bin COMPONENT ${component})
  # The toolchain adds its own folder to that path. On another machine, anyone might own that folder.
  foreach(program ${ARGN})
    install(CODE "file(RPATH_SET FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/bin/${program}\"
                       NEW_RPATH [[$ORIGIN/../lib]])" COMPONENT ${component})
  endforeach()
  install(RUNTIME_DEPENDENCY_SET ${component}
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|m|pthread|resolv|rt)\\.so"
    DIRECTORIES ${CMAKE_PREFIX_PATH}/lib
    LIBRARY DESTINATION lib COMPONENT ${component})
endfunction()

rnsign_install(programs rnsignd rnsign rnsign-bench)
install(TARGETS rnsign-pkcs11 LIBRARY DESTINATION lib COMPONENT programs)
install(CODE [[file(RPATH_REMOVE FILE "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/librnsign-pkcs11.so")]]
  COMPONENT programs)
install(FILES CONTRIBUTING.md LICENSE README.md SECURITY.md DESTINATION . COMPONENT programs)
install(DIRECTORY deploy docs DESTINATION . COMPONENT programs)
install(PROGRAMS scripts/demo.sh scripts/device-report.sh DESTINATION . COMPONENT programs)
install(DIRECTORY proto/rnsign DESTINATION proto COMPONENT programs)

include(CMakePackageConfigHelpers)
configure_file(cmake/rnsignConfig.cmake.in rnsignConfig.cmake @ONLY)
write_basic_package_version_file(rnsignConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS rnsign_base rnsign_core rnsign_cpu rnsign_cuda rnsign_signer
  rnsign_proto rnsign_tls rnsign_pipeline rnsign_remote rnsign_client
  EXPORT rnsignTargets ARCHIVE DESTINATION lib COMPONENT development INCLUDES DESTINATION include/rnsign)
install(EXPORT rnsignTargets NAMESPACE rnsign:: DESTINATION lib/cmake/rnsign COMPONENT development)
install(FILES cmake/FindGMP.cmake
  ${PROJECT_BINARY_DIR}/rnsignConfig.cmake ${PROJECT_BINARY_DIR}/rnsignConfigVersion.cmake
  DESTINATION lib/cmake/rnsign COMPONENT development)
install(DIRECTORY core signer DESTINATION include/rnsign COMPONENT development FILES_MATCHING PATTERN *.h)
install(FILES client/client.h client/pipeline.h DESTINATION include/rnsign/client COMPONENT development)
install(FILES proto/tls_files.h DESTINATION include/rnsign/proto COMPONENT development)

if(RNSIGN_TESTS)
  set(test_programs rnsign-tests)
  if(TARGET rnsign-leaks)
    list(APPEND test_programs rnsign-leaks)
  endif()
  rnsign_install(tests ${test_programs})
  install(DIRECTORY tests/data DESTINATION tests COMPONENT tests)
endif()
