rnsign_library(signer
  bulk_pauser.cc encoder.cc execution.cc key_family.cc key_folder.cc key_ring.cc platform.cc
  scheduler.cc signer.cc
  folder/dates.cc folder/editor.cc folder/layout.cc folder/rotation.cc folder/stored_version.cc
  engines/blind_signing.cc engines/engine_instance.cc engines/engine_pool.cc engines/gpu_lock.cc
  engines/named_engines.cc engines/provisioner.cc engines/quarantine.cc
  scheduling/admission.cc scheduling/dispatcher.cc scheduling/processor.cc
  scheduling/spare_place.cc scheduling/time_shares.cc scheduling/work_queue.cc
  LINK rnsign::cpu rnsign::cuda)
