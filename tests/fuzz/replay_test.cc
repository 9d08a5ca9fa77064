#include <catch2/catch_get_random_seed.hpp>

#include <random>

#include "tests/fuzz/targets.h"
#include "tests/support/helpers.h"

namespace rnsign::testing {
namespace {

void Mutate(std::string& input, std::mt19937& random) {
  const size_t at = random() % (input.size() + 1);
  const size_t length = random() % 4 == 0 ? random() % 64 : 1;
  switch (random() % 4) {
    case 0:
      input.erase(at, length);
      break;
    case 1:
      input.insert(at, input.substr(random() % (input.size() + 1), length));
      break;
    case 2:
      input.replace(at, 1, 1, static_cast<char>(random()));
      break;
    default:
      input.resize(at);
  }
}

TEST_CASE("Every parser takes its samples, and survives their mutations") {
  std::mt19937 random(Catch::getSeed());
  for (const FuzzTarget& target : FuzzTargets(DataFile(""))) {
    CAPTURE(target.name);
    REQUIRE(2 * std::ranges::count_if(target.seeds, target.run) > std::ssize(target.seeds));
    size_t refused = 0;
    for (int round = 0; round < 2000; ++round) {
      std::string input = target.seeds[random() % target.seeds.size()];
      for (size_t changes = 1 + random() % 3; changes > 0; --changes) Mutate(input, random);
      refused += target.run(input) ? 0 : 1;
    }
    CHECK(refused > 0);
  }
}

}  // namespace
}  // namespace rnsign::testing
