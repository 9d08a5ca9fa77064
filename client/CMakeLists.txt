rnsign_library(client client.cc pipeline.cc remote_client.cc LINK rnsign::proto rnsign::signer)

rnsign_library(cli
  cli/digests.cc cli/engines.cc cli/keys.cc cli/line_reader.cc cli/progress.cc cli/sign.cc cli/verify.cc
  LINK rnsign::client indicators::indicators)
rnsign_program(rnsign cli/main.cc LINK rnsign::cli CLI11::CLI11)
