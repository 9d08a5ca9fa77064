# A relocatable folder: bin/, and in lib/ every library that it needs apart from glibc.

# rnsign_install(COMPONENT TARGET...)
function(rnsign_install component)
  set_target_properties(${ARGN} PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
  install(TARGETS ${ARGN} RUNTIME_DEPENDENCY_SET ${component} RUNTIME DESTINATION bin COMPONENT ${component})
  install(RUNTIME_DEPENDENCY_SET ${component}
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|m|pthread|resolv|rt)\\.so"
    DIRECTORIES ${CMAKE_PREFIX_PATH}/lib
    LIBRARY DESTINATION lib COMPONENT ${component})
endfunction()

rnsign_install(programs rnsignd rnsign rnsign-bench)
install(FILES LICENSE README.md DESTINATION . COMPONENT programs)
install(DIRECTORY docs DESTINATION . COMPONENT programs)
install(DIRECTORY proto/rnsign DESTINATION proto COMPONENT programs)

if(RNSIGN_TESTS)
  rnsign_install(tests rnsign-tests)
  install(DIRECTORY tests/data DESTINATION tests COMPONENT tests)
  install(PROGRAMS scripts/device-report.sh DESTINATION . COMPONENT tests)
endif()
