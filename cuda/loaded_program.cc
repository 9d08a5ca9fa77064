#include "cuda/loaded_program.h"

#include <algorithm>
#include <numeric>

#include "cuda/team_modulus.h"

namespace rnsign::cuda {
namespace {

// Buffers have room for this many. A larger batch takes several launches.
constexpr size_t kWavesInLaunch = 3;

absl::StatusOr<LoadedProgram> LoadShape(GuardedDevice& guarded, const Program& program) {
  Device& device = guarded.device();
  RNSIGN_ASSIGN(const size_t blocks, device.Load(program.power));
  RNSIGN_TRY(device.Load(program.finish).status());
  RNSIGN_TRY(device.Load(program.check).status());

  const SecretBytes bytes = program.constants();
  RNSIGN_ASSIGN(const auto stream, device.NewStream(/*urgent=*/false));
  RNSIGN_ASSIGN(const GuardedBuffer staging, guarded.Allocate(Memory::kPinned, bytes.size()));
  RNSIGN_ASSIGN(GuardedBuffer constants, guarded.Upload(*stream, *staging, bytes));

  // A row takes two powers, and a key's rows come in whole groups.
  const size_t groups = blocks * program.powers_per_block / 2 / program.key_group;
  const size_t wave = std::max<size_t>(groups, 1) * program.key_group;
  // No block of any kernel may reach past the rows that a launch fills and wipes.
  const size_t row_multiple =
      std::lcm(std::lcm(kTeamsPerBlock, program.rows_per_check_block),
               std::lcm(CeilDiv(program.powers_per_block, 2), program.key_group));
  return LoadedProgram{
      .program = program,
      .capacity = {.wave = wave, .key_group = program.key_group, .shape = program.shape},
      .rules = {program.key_group, row_multiple, RoundUp(kWavesInLaunch * wave, row_multiple)},
      .constants = std::move(constants)};
}

}  // namespace

absl::StatusOr<LoadedProgram> LoadedProgram::Load(GuardedDevice& device, const Method& method,
                                                  KeySize size) {
  absl::StatusOr<LoadedProgram> loaded =
      absl::FailedPreconditionError("it has no kernel for this key size");
  for (const Program& program : method.programs) {
    if (program.size != size) continue;
    loaded = LoadShape(device, program);
    // Any other error is the device's, and must not pass for a reason to take a slower shape.
    if (!absl::IsFailedPrecondition(loaded.status())) break;
  }
  return loaded;
}

}  // namespace rnsign::cuda
