rnsign_library(pki
  x509/certificate.cc x509/der.cc x509/names.cc x509/signature.cc x509/subtree.cc
  issue/authority.cc issue/certificate_form.cc issue/job.cc issue/ledger.cc issue/manifest.cc
  issue/output.cc issue/profile.cc issue/request_validator.cc issue/sources.cc
  LINK rnsign::core rnsign::pipeline rnsign::settings absl::time)
