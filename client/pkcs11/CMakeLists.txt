# The module runs inside other people's programs, so it takes only headers from Abseil, Boost and the
# C++ library. The tests link the same objects.
add_library(rnsign_pkcs11_objects OBJECT
  agent_link.cc object.cc object_table.cc signing.cc socket.cc token.cc
  calls/digest.cc calls/general.cc calls/interfaces.cc calls/objects.cc calls/random.cc
  calls/refused.cc calls/saved_state.cc calls/sessions.cc calls/sign.cc)
rnsign_configure(rnsign_pkcs11_objects)
target_link_libraries(rnsign_pkcs11_objects PUBLIC absl::core_headers Boost::headers p11-kit::headers)
target_compile_options(rnsign_pkcs11_objects PRIVATE -fno-exceptions)
target_compile_definitions(rnsign_pkcs11_objects PRIVATE
  RNSIGN_VERSION_MAJOR=${PROJECT_VERSION_MAJOR} RNSIGN_VERSION_MINOR=${PROJECT_VERSION_MINOR})

add_library(rnsign-pkcs11 MODULE $<TARGET_OBJECTS:rnsign_pkcs11_objects>)
set_target_properties(rnsign-pkcs11 PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# -Bsymbolic keeps its tables from pointing at another module's functions of the same names. With
# nodelete, a program that unloads it and loads it again finds its handles, and leaks nothing.
target_link_options(rnsign-pkcs11 PRIVATE -static-libstdc++ -static-libgcc
  LINKER:--as-needed,-Bsymbolic,-z,nodelete,-z,now,-z,relro
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
