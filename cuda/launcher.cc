#include "cuda/launcher.h"

#include <algorithm>
#include <utility>

#include "core/constant_time.h"
#include "core/random.h"
#include "cuda/gpu_key.h"
#include "cuda/team_modulus.h"

namespace rnsign::cuda {
namespace {

const GpuKey& KeyOf(const Task& task) { return *static_cast<const GpuKey*>(task.key); }

// The last `length` bytes of a row: a modulus may be shorter than its key size.
MutableByteView NumberInRow(Buffer& rows, size_t row, size_t row_bytes, size_t length) {
  return rows.bytes().subspan(row * row_bytes, row_bytes).last(length);
}

}  // namespace

void LaunchRoom::MakeRoomFor(const LoadedProgram& loaded) {
  const size_t most_rows = loaded.rules.most_rows;
  rows = std::max(rows, most_rows);
  number_bytes = std::max(number_bytes, most_rows * loaded.RowBytes());
  weight_bytes = std::max(weight_bytes, most_rows * loaded.WeightBytesOfRow());
  image_bytes = std::max<size_t>(image_bytes, loaded.program.image_bytes);
}

absl::StatusOr<std::unique_ptr<Launcher>> Launcher::Create(GuardedDevice& device,
                                                           const LaunchRoom& room, bool urgent) {
  std::unique_ptr<Launcher> launcher(new Launcher(device, urgent));
  RNSIGN_TRY(launcher->Allocate(room));
  return launcher;
}

absl::Status Launcher::Allocate(const LaunchRoom& room) {
  RNSIGN_ASSIGN(stream_, device_.device().NewStream(urgent_));
  for (const auto& [array, bytes] : {std::pair{&keys_, room.rows * sizeof(void*)},
                                     {&inputs_, room.number_bytes},
                                     {&signatures_, room.number_bytes},
                                     {&verdicts_, room.rows}}) {
    RNSIGN_ASSIGN(array->host, device_.Allocate(Memory::kPinned, bytes));
    RNSIGN_ASSIGN(array->device, device_.Allocate(Memory::kDevice, bytes));
  }
  RNSIGN_ASSIGN(staging_, device_.Allocate(Memory::kPinned, room.image_bytes));
  RNSIGN_ASSIGN(weights_, device_.Allocate(Memory::kDevice, room.weight_bytes));
  return device_.Run(*stream_, [&] { stream_->Zero(*weights_, room.weight_bytes); });
}

absl::Status Launcher::Sign(const LoadedProgram& loaded, std::span<const Task> tasks) {
  for (const RowPlan& plan : PlanLaunches(tasks, loaded.rules)) RNSIGN_TRY(RunLaunch(loaded, plan));
  return absl::OkStatus();
}

absl::Status Launcher::RunLaunch(const LoadedProgram& loaded, const RowPlan& plan) {
  const size_t row_bytes = loaded.RowBytes();
  RNSIGN_ASSIGN(const std::vector<GuardedBuffer> images, Stage(plan, row_bytes));
  absl::Status status = device_.Run(*stream_, [&] { Enqueue(loaded, plan); });
  if (status.ok() && !SpotCheckPasses(plan, row_bytes)) {
    // Its check is what everything else relies on, and no later test could restore that trust.
    status = device_.MarkFailed(absl::InternalError("the GPU passed a wrong signature"));
  }
  if (status.ok()) {
    Release(plan, row_bytes);
  } else {
    Wipe(signatures_.host->bytes().data(), plan.back().end_row * row_bytes);
  }
  return status;
}

absl::StatusOr<std::vector<GuardedBuffer>> Launcher::Stage(const RowPlan& plan, size_t row_bytes) {
  std::vector<GuardedBuffer> images;
  const KeyTables* last_key = nullptr;
  for (const auto& [task, first_row, end_row] : plan) {
    if (std::exchange(last_key, task.key) != task.key) {
      RNSIGN_ASSIGN(images.emplace_back(), KeyOf(task).OnDevice(device_, *stream_, *staging_));
    }
    const void* image = images.back()->as<void>();
    std::fill_n(keys_.host->as<const void*>() + first_row, end_row - first_row, image);
    std::fill_n(verdicts_.host->as<Verdict>() + first_row, end_row - first_row, Verdict::kFailed);

    const size_t length = KeyOf(task).public_key().bytes();
    const size_t count = task.verdicts.size();
    const size_t first_blank = length == row_bytes ? first_row + count : first_row;
    std::fill_n(inputs_.host->as<uint8_t>() + first_blank * row_bytes,
                (end_row - first_blank) * row_bytes, 0);
    for (size_t i = 0; i < count; ++i) {
      std::ranges::copy(task.inputs.subspan(i * length, length),
                        NumberInRow(*inputs_.host, first_row + i, row_bytes, length).begin());
    }
  }
  return images;
}

Launch Launcher::LaunchOf(const LoadedProgram& loaded) const {
  const Program& program = loaded.program;
  const auto primes = static_cast<uint32_t>(PrimeCount(program.size));
  const uint32_t words = program.operand_words;
  const uint32_t* inputs = inputs_.device->as<uint32_t>();
  auto* weights = weights_->as<uint32_t>();
  return {.keys = keys_.device->as<const void*>(),
          .constants = loaded.constants->as<void>(),
          .inputs = inputs,
          .weights = weights,
          .signatures = signatures_.device->as<uint32_t>(),
          .verdicts = verdicts_.device->as<Verdict>(),
          .operands = program.fold
                          ? Operands{weights, words, primes * program.channels, program.channels}
                          : Operands{inputs, words, words, /*prime_stride=*/0},
          .channels = program.channels,
          .primes = primes,
          .over_primes = UINT32_MAX / primes + 1,
          .primes_at = program.primes_at,
          .fold_tables_at = program.fold_tables_at,
          .check_tables_at = program.check_tables_at,
          .check_constants_at = program.check_constants_at};
}

void Launcher::Enqueue(const LoadedProgram& loaded, const RowPlan& plan) {
  const Program& program = loaded.program;
  const size_t row_bytes = loaded.RowBytes();
  const size_t rows = plan.back().end_row;
  const size_t used_rows =
      RoundUp(plan.back().first_row + plan.back().task.verdicts.size(), program.key_group);
  const Launch launch = LaunchOf(loaded);
  Stream& stream = *stream_;
  const auto kernels = [&] {
    if (program.fold) stream.Run(*program.fold, launch.primes * rows / kTeamsPerBlock, launch);
    stream.Run(program.power, CeilDiv(launch.primes * used_rows, program.powers_per_block), launch);
    stream.Run(program.finish, rows / kTeamsPerBlock, launch);
    stream.Zero(*weights_, rows * loaded.WeightBytesOfRow());
    stream.Run(program.check, rows / program.rows_per_check_block, launch);
    stream.WithholdFailed(launch, rows, row_bytes / sizeof(uint32_t));
  };

  stream.Copy(*keys_.device, *keys_.host, rows * sizeof(void*));
  stream.Copy(*inputs_.device, *inputs_.host, rows * row_bytes);
  stream.Zero(*verdicts_.device, rows);
  // Launches that leave part of the device free do better side by side.
  if (!urgent_ && used_rows >= loaded.capacity.wave) {
    device_.Chain(stream, kernels);
  } else {
    kernels();
  }
  stream.Copy(*signatures_.host, *signatures_.device, rows * row_bytes);
  stream.Copy(*verdicts_.host, *verdicts_.device, rows);
}

// Checks again one of the signatures that the GPU passed. This guards against a GPU that passes
// everything, and against a copy that went wrong.
bool Launcher::SpotCheckPasses(const RowPlan& plan, size_t row_bytes) {
  const auto passed = [&](size_t row) {
    return verdicts_.host->as<Verdict>()[row] == Verdict::kPassed;
  };
  const size_t first_task = RandomBelow(plan.size());
  for (size_t t = 0; t < plan.size(); ++t) {
    const auto& [task, first_row, end_row] = plan[(first_task + t) % plan.size()];
    const PublicKey& key = KeyOf(task).public_key();
    const size_t count = task.verdicts.size();
    const size_t first_item = RandomBelow(count);
    for (size_t step = 0; step < count; ++step) {
      const size_t i = (first_item + step) % count;
      if (!passed(first_row + i)) continue;
      const ByteView signature =
          NumberInRow(*signatures_.host, first_row + i, row_bytes, key.bytes());
      Declassify(signature.data(), signature.size());
      return key.Recovers(signature, task.inputs.subspan(i * key.bytes(), key.bytes()));
    }
  }
  return true;  // Nothing passed, so nothing will be released.
}

void Launcher::Release(const RowPlan& plan, size_t row_bytes) {
  const Verdict* verdicts = verdicts_.host->as<Verdict>();
  for (const auto& [task, first_row, end_row] : plan) {
    const size_t length = KeyOf(task).public_key().bytes();
    for (size_t i = 0; i < task.verdicts.size(); ++i) {
      if (verdicts[first_row + i] != Verdict::kPassed) continue;
      std::ranges::copy(NumberInRow(*signatures_.host, first_row + i, row_bytes, length),
                        task.signatures.subspan(i * length).begin());
      task.verdicts[i] = Verdict::kPassed;
    }
  }
}

}  // namespace rnsign::cuda
