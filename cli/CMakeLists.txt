rnsign_program(rnsign main.cc
  agent.cc ca.cc certs.cc completions.cc crl.cc engines.cc issue.cc jwt.cc keygen.cc keys.cc ocsp.cc
  pubkey.cc retire.cc revoke.cc rotate.cc sign.cc verify.cc
  certificate_printer.cc claim_lines.cc claims.cc folder_flags.cc inputs.cc key_source.cc kid.cc
  line_signer.cc local_keys.cc pki_flags.cc progress.cc token_signing_key.cc
  LINK rnsign::agent rnsign::client rnsign::pki rnsign::program indicators::indicators)
