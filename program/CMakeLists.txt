rnsign_library(settings settings.cc LINK rnsign::core tomlplusplus::tomlplusplus)
