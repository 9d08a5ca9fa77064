// One entry point for each parser that rnsign has of its own. libFuzzer drives them for as long as
// it is asked to, and the tests for a short seeded run.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace rnsign::testing {

struct FuzzTarget {
  std::string name;
  // Gives whether the input was accepted. It stops the process if a parser breaks its promise.
  bool (*run)(std::string_view input);
  std::vector<std::string> seeds;
};

// `data` is tests/data.
std::vector<FuzzTarget> FuzzTargets(const std::filesystem::path& data);

// Two of those: the requests that the agent reads, and the listings that the module does.
FuzzTarget AgentTarget();
FuzzTarget ModuleTarget(const std::filesystem::path& data);

}  // namespace rnsign::testing
