rnsign_library(x509
  x509/alt_name.cc x509/certificate.cc x509/certificate_file.cc x509/crl.cc x509/crl_file.cc
  x509/der.cc x509/distinguished_name.cc x509/name_constraints.cc x509/ocsp.cc x509/path.cc
  x509/revocation.cc x509/serial.cc x509/signature.cc x509/syntax.cc x509/times.cc x509/usage.cc
  LINK rnsign::core absl::time Boost::url)

rnsign_library(record
  record/adding.cc record/database.cc record/jobs.cc record/revocations.cc record/search.cc
  record/sqlite.cc record/summary.cc
  LINK rnsign::x509 absl::flat_hash_map SQLite3::SQLite3)

rnsign_library(pki
  issue/allowed_name.cc issue/assignment.cc issue/authority.cc issue/backlog.cc issue/ca_signer.cc
  issue/certificate_form.cc issue/decode.cc issue/due.cc issue/due_run.cc issue/extensions.cc
  issue/fixed_subject.cc issue/history.cc issue/job.cc issue/ledger.cc issue/left_out.cc
  issue/lifetime.cc issue/manifest.cc
  issue/name_limits.cc issue/names.cc issue/new_ca.cc issue/old_ca.cc issue/output.cc
  issue/profile.cc issue/recorder.cc issue/renewal.cc issue/request_validator.cc issue/screening.cc
  issue/sources.cc issue/stages.cc issue/terms.cc
  issue/table/csv.cc issue/table/heading.cc issue/table/key_cell.cc issue/table/row_templates.cc
  issue/table/table.cc issue/table/template.cc
  import/certificate_reader.cc import/crl_import.cc import/import.cc import/intake.cc
  import/job_output.cc import/openssl_index.cc
  revocation/crl_job.cc revocation/ocsp_job.cc revocation/old_responses.cc
  revocation/responder.cc revocation/revoke.cc revocation/targets.cc
  LINK rnsign::record rnsign::pipeline rnsign::settings absl::flat_hash_set libcsv)
