# Apart from what needs Asio, so that fuzzing builds little.
rnsign_library(agent_messages listing.cc requests.cc LINK rnsign::core Boost::headers p11-kit::headers)
rnsign_library(agent
  agent.cc batcher.cc catalog.cc connection.cc open_connections.cc service.cc socket_file.cc
  LINK rnsign::agent_messages rnsign::pipeline Boost::headers)
