rnsign_library(x509
  x509/alt_name.cc x509/certificate.cc x509/certificate_file.cc x509/der.cc
  x509/distinguished_name.cc x509/name_constraints.cc x509/path.cc x509/signature.cc x509/syntax.cc
  x509/usage.cc
  LINK rnsign::core absl::time Boost::url)

rnsign_library(pki
  issue/allowed_name.cc issue/authority.cc issue/backlog.cc issue/certificate_form.cc
  issue/decode.cc issue/extensions.cc issue/fixed_subject.cc issue/history.cc issue/job.cc
  issue/ledger.cc issue/manifest.cc issue/name_limits.cc issue/names.cc issue/old_ca.cc
  issue/output.cc issue/profile.cc issue/renewal.cc issue/request_validator.cc issue/sources.cc
  issue/stages.cc issue/terms.cc
  LINK rnsign::x509 rnsign::pipeline rnsign::settings absl::flat_hash_map absl::flat_hash_set)
