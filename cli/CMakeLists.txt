rnsign_library(cli
  digests.cc engines.cc issue.cc jwt.cc key_source.cc keys.cc
  line_reader.cc line_signer.cc progress.cc sign.cc verify.cc
  LINK rnsign::issue indicators::indicators)
rnsign_program(rnsign main.cc LINK rnsign::cli CLI11::CLI11)
