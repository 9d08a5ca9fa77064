rnsign_program(rnsign main.cc
  completions.cc engines.cc issue.cc jwt.cc keygen.cc keys.cc pubkey.cc sign.cc verify.cc
  inputs.cc key_source.cc line_reader.cc line_signer.cc progress.cc
  LINK rnsign::client rnsign::pki rnsign::program indicators::indicators)
