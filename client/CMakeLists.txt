rnsign_library(pipeline client.cc merger.cc pipeline.cc retry.cc LINK rnsign::base)
rnsign_library(remote addresses.cc channel.cc environment.cc remote_client.cc survey.cc
  trial_handshake.cc
  LINK rnsign::pipeline rnsign::proto rnsign::tls OpenSSL::SSL)
rnsign_library(client local_client.cc LINK rnsign::remote rnsign::signer)

add_subdirectory(pkcs11)
add_subdirectory(agent)
