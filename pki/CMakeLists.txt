rnsign_library(x509
  x509/certificate.cc x509/der.cc x509/names.cc x509/signature.cc x509/subtree.cc
  LINK rnsign::core absl::time)

rnsign_library(issue
  issue/authority.cc issue/certificate_form.cc issue/request_validator.cc issue/job.cc issue/ledger.cc
  issue/manifest.cc issue/output.cc issue/profile.cc issue/sources.cc
  LINK rnsign::client rnsign::settings rnsign::x509)
