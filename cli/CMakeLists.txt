rnsign_program(rnsign main.cc
  agent.cc completions.cc engines.cc issue.cc jwt.cc keygen.cc keys.cc pubkey.cc retire.cc rotate.cc
  sign.cc verify.cc
  claim_lines.cc claims.cc folder_flags.cc inputs.cc key_source.cc kid.cc line_reader.cc line_signer.cc
  local_keys.cc progress.cc token_signing_key.cc
  LINK rnsign::agent rnsign::client rnsign::pki rnsign::program indicators::indicators)
