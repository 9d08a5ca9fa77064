rnsign_library(signer
  scheduling/admission.cc engines/blind_signing.cc scheduling/dispatcher.cc encoder.cc engines/engine_pool.cc execution.cc engines/gpu_lock.cc key_folder.cc
  key_ring.cc engines/named_engines.cc platform.cc engines/quarantine.cc scheduling/processor.cc engines/provisioner.cc scheduler.cc signer.cc
  engines/engine_instance.cc scheduling/work_queue.cc
  LINK rnsign::cpu rnsign::cuda)
