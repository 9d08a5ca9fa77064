rnsign_library(client channel.cc client.cc pipeline.cc remote_client.cc
  LINK rnsign::proto rnsign::signer rnsign::tls)

rnsign_library(x509
  x509/certificate.cc x509/der.cc x509/names.cc x509/signature.cc x509/subtree.cc
  LINK rnsign::core absl::time)

rnsign_library(issue
  issue/authority.cc issue/certificate_form.cc issue/examiner.cc issue/job.cc issue/ledger.cc
  issue/manifest.cc issue/output.cc issue/profile.cc issue/sources.cc
  LINK rnsign::client rnsign::settings rnsign::x509)

rnsign_library(cli
  cli/digests.cc cli/engines.cc cli/issue.cc cli/jwt.cc cli/key_source.cc cli/keys.cc
  cli/line_reader.cc cli/line_signer.cc cli/progress.cc cli/sign.cc cli/verify.cc
  LINK rnsign::issue indicators::indicators)
rnsign_program(rnsign cli/main.cc LINK rnsign::cli CLI11::CLI11)
