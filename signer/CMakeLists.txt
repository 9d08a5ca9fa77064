rnsign_library(signer
  admission.cc blind_signing.cc dispatcher.cc encoder.cc engine_pool.cc execution.cc gpu_lock.cc key_folder.cc
  key_ring.cc named_engines.cc platform.cc probation.cc processor.cc provisioner.cc scheduler.cc signer.cc
  station.cc work_queue.cc
  LINK rnsign::cpu rnsign::cuda)

if(RNSIGN_PROGRAMS)
  rnsign_library(settings settings.cc LINK rnsign::core tomlplusplus::tomlplusplus)
endif()
