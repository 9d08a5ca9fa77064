rnsign_library(client channel.cc client.cc pipeline.cc remote_client.cc
  LINK rnsign::proto rnsign::signer rnsign::tls)
