rnsign_program(rnsign main.cc
  completions.cc engines.cc issue.cc jwt.cc keygen.cc keys.cc pubkey.cc sign.cc verify.cc
  claims.cc inputs.cc key_source.cc kid.cc line_reader.cc line_signer.cc progress.cc
  LINK rnsign::client rnsign::pki rnsign::program indicators::indicators)
