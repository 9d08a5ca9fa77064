#include "cuda/loaded_program.h"

#include <algorithm>
#include <numeric>

#include "cuda/key_sizes.h"
#include "cuda/team_modulus.h"

namespace rnsign::cuda {
namespace {

// Buffers have room for this many. A larger batch takes several launches.
constexpr size_t kWavesInLaunch = 3;

using Loaded = std::vector<absl::StatusOr<LoadedProgram>>;

// The sizes that run on one power kernel share one copy.
absl::StatusOr<GuardedBuffer> ConstantsOf(GuardedDevice& device, const Program& program,
                                          const Loaded& earlier) {
  for (const auto& other : earlier) {
    if (other.ok() && other->program.constants == program.constants) return other->constants;
  }
  const SecretBytes bytes = program.constants();
  RNSIGN_ASSIGN(const auto stream, device.device().NewStream(/*urgent=*/false));
  RNSIGN_ASSIGN(const GuardedBuffer staging, device.Allocate(Memory::kPinned, bytes.size()));
  return device.Upload(*stream, *staging, bytes);
}

absl::StatusOr<LoadedProgram> LoadShape(GuardedDevice& guarded, const Program& program,
                                        const Loaded& earlier) {
  Device& device = guarded.device();
  RNSIGN_ASSIGN(const size_t blocks, device.Load(program.power));
  if (program.fold) RNSIGN_TRY(device.Load(*program.fold).status());
  RNSIGN_TRY(device.Load(program.finish).status());
  RNSIGN_TRY(device.Load(program.check).status());
  RNSIGN_ASSIGN(GuardedBuffer constants, ConstantsOf(guarded, program, earlier));

  // A row takes a power for each prime, and a key's rows come in whole groups.
  const size_t primes = PrimeCount(program.size);
  const size_t groups = blocks * program.powers_per_block / primes / program.key_group;
  const size_t wave = std::max<size_t>(groups, 1) * program.key_group;
  // No block of any kernel may reach past the rows that a launch fills and wipes.
  const size_t rows_of_whole_blocks = std::lcm(program.powers_per_block, primes) / primes;
  const size_t row_multiple = std::lcm(std::lcm(kTeamsPerBlock, program.rows_per_check_block),
                                       std::lcm(rows_of_whole_blocks, program.key_group));
  return LoadedProgram{
      .program = program,
      .capacity = {.wave = wave, .key_group = program.key_group, .shape = program.shape},
      .rules = {program.key_group, row_multiple, RoundUp(kWavesInLaunch * wave, row_multiple)},
      .constants = std::move(constants)};
}

absl::StatusOr<LoadedProgram> LoadSize(GuardedDevice& device, const Method& method, KeySize size,
                                       const Loaded& earlier) {
  RNSIGN_TRY(RequireGpuSize(size));
  absl::StatusOr<LoadedProgram> loaded =
      absl::FailedPreconditionError("it has no kernel for this key size");
  for (const Program& program : method.programs) {
    if (program.size != size) continue;
    loaded = LoadShape(device, program, earlier);
    // Any other error is the device's, and must not pass for a reason to take a slower shape.
    if (!absl::IsFailedPrecondition(loaded.status())) break;
  }
  return loaded;
}

}  // namespace

std::vector<absl::StatusOr<LoadedProgram>> LoadPrograms(GuardedDevice& device,
                                                        const Method& method) {
  Loaded loaded;
  loaded.reserve(kKeySizeCount);
  for (size_t i = 0; i < kKeySizeCount; ++i)
    loaded.push_back(LoadSize(device, method, static_cast<KeySize>(i), loaded));
  return loaded;
}

}  // namespace rnsign::cuda
