rnsign_library(pipeline client.cc pipeline.cc LINK rnsign::base)
rnsign_library(remote channel.cc remote_client.cc LINK rnsign::pipeline rnsign::proto rnsign::tls)
rnsign_library(client local_client.cc LINK rnsign::remote rnsign::signer)
