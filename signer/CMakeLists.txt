rnsign_library(signer
  dispatcher.cc encoder.cc engine_pool.cc execution.cc key_folder.cc key_ring.cc log.cc platform.cc
  probation.cc processor.cc scheduler.cc signer.cc station.cc work_queue.cc
  LINK rnsign::cpu rnsign::cuda spdlog::spdlog)

if(RNSIGN_PROGRAMS)
  rnsign_library(settings settings.cc LINK rnsign::core tomlplusplus::tomlplusplus)
endif()
