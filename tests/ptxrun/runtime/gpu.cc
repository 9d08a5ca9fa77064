#include "tests/ptxrun/runtime/gpu.h"

#include <algorithm>
#include <utility>

namespace ptxrun {
namespace {

cudaError_t ErrorFor(Fault::Kind kind) {
  if (kind == Fault::kIllegalAddress) return cudaErrorIllegalAddress;
  return kind == Fault::kMisaligned ? cudaErrorMisalignedAddress : cudaErrorLaunchFailure;
}

}  // namespace

Gpu::Gpu(int ordinal, const Settings& settings, GlobalMemory& memory, Trace& trace)
    : ordinal_(ordinal),
      settings_(settings),
      card_(Card::Named(settings.cards[ordinal])),
      code_(Code::For(card_, settings.code)),
      memory_(memory),
      trace_(trace) {}

bool Gpu::ShouldFail(Operation operation) {
  if (!settings_.fail_when.empty() && !exists(settings_.fail_when)) return false;
  const uint64_t number = ++operations_[operation];
  return std::ranges::any_of(settings_.failures, [&](const Failure& failure) {
    return failure.operation == operation && failure.gpu == ordinal_ &&
           (failure.repeats ? number >= failure.first : number == failure.first);
  });
}

void Gpu::LoadModules() {
  for (const std::string& path : code_.ptx_files) {
    auto& [module, addresses] = modules_.emplace_back(path);
    for (const auto& [name, variable] : module.variables) {
      if (variable.space == ".shared") continue;
      addresses[name] = memory_.Allocate(ordinal_, variable.bytes);
      const Bytes bytes = memory_.Find(ordinal_, addresses[name], variable.bytes);
      std::fill_n(bytes.written, variable.bytes, 1);
      std::fill_n(bytes.data, variable.bytes, std::byte{0});
      std::ranges::copy(variable.initial, bytes.data);
    }
  }
}

Function* Gpu::Load(const std::string& name) {
  if (const auto known = functions_.find(name); known != functions_.end()) return &known->second;
  if (code_.ptx_files.empty()) return nullptr;
  if (modules_.empty()) LoadModules();
  for (const auto& [module, addresses] : modules_) {
    const auto entry = module.entries.find(name);
    if (entry == module.entries.end()) continue;
    Function& function = functions_[name];
    function.kernel = Decode(module, entry->second, addresses);
    function.registers = code_.registers[name];
    function.max_dynamic_shared_bytes = kDefaultSharedBytes - function.kernel.static_shared_bytes;
    return &function;
  }
  Unsupported(Cat("kernel ", name, ": it is not in the PTX; is the build out of date?"));
}

int Gpu::ResidentBlocks(const Function& function, int threads, size_t dynamic_shared_bytes) const {
  if (dynamic_shared_bytes > function.max_dynamic_shared_bytes) return 0;
  if (threads > kMaxBlockThreads) return 0;
  const size_t shared_bytes = function.kernel.static_shared_bytes + dynamic_shared_bytes;
  return card_.ResidentBlocks(threads, function.registers, static_cast<int>(shared_bytes));
}

cudaError_t Gpu::Launch(Function& function, dim3 grid, dim3 block, void** arguments,
                        size_t dynamic_shared_bytes, cudaStream_t stream) {
  Kernel& kernel = function.kernel;
  const uint64_t threads = uint64_t{block.x} * block.y * block.z;
  if (threads == 0 || threads > kMaxBlockThreads || block.z > 64 ||
      std::min({grid.x, grid.y, grid.z}) == 0 || grid.x >> 31 || std::max(grid.y, grid.z) >> 16) {
    return cudaErrorInvalidConfiguration;
  }
  if (threads > kernel.entry->max_threads) return cudaErrorInvalidValue;
  if (dynamic_shared_bytes > function.max_dynamic_shared_bytes) return cudaErrorInvalidValue;
  const int resident = ResidentBlocks(function, static_cast<int>(threads), dynamic_shared_bytes);
  if (resident == 0) return cudaErrorLaunchOutOfResources;
  ptxrun::Launch launch{.kernel = &kernel,
                        .memory = &memory_,
                        .gpu = ordinal_,
                        .grid_size = {grid.x, grid.y, grid.z},
                        .block_size = {block.x, block.y, block.z},
                        .dynamic_shared_bytes = dynamic_shared_bytes,
                        .parameters = std::vector<std::byte>(kernel.parameter_bytes)};
  for (size_t i = 0; i < kernel.parameter_offsets.size(); ++i) {
    std::memcpy(&launch.parameters[kernel.parameter_offsets[i]], arguments[i],
                kernel.entry->parameters[i].bytes);
  }
  Note("launch", {{"stream", Id(stream)},
                  {"kernel", kernel.name},
                  {"blocks", uint64_t{grid.x} * grid.y * grid.z},
                  {"threads", threads},
                  {"resident_blocks", static_cast<uint64_t>(resident) * processors()}});
  if (ShouldFail(Operation::kLaunch)) {
    Enqueue(stream, [this] {
      Report("note", Cat("GPU ", ordinal_, " faults, as was asked"));
      fault_ = cudaErrorIllegalAddress;
    });
  } else {
    Enqueue(stream, [launch]() mutable { Run(launch); });
  }
  return cudaSuccess;
}

cudaStream_t Gpu::NewStream(bool blocking) {
  streams_.push_back({.id = streams_.size(), .blocking = blocking});
  return *live_streams_.insert(&streams_.back()).first;
}

uint64_t Gpu::Enqueue(cudaStream_t stream, std::function<void()> work) {
  if (!stream) stream = &streams_.front();
  stream->polled = false;
  queue_.push_back({++enqueued_, stream, std::move(work)});
  return enqueued_;
}

// Work is "not ready" once, and is done at the second asking.
cudaError_t Gpu::Query(cudaStream_t stream) {
  if (!stream) stream = &streams_.front();
  const bool busy = std::ranges::count(queue_, stream, &Work::stream) > 0;
  return busy && !std::exchange(stream->polled, true) ? cudaErrorNotReady : Finish(stream);
}

cudaError_t Gpu::Finish(cudaStream_t stream, uint64_t last) {
  const bool blocking = !stream || stream->blocking;
  return RunQueued([&](const Work& work) {
    return work.number <= last && (blocking ? work.stream->blocking : work.stream == stream);
  });
}

cudaError_t Gpu::FinishAll() {
  return RunQueued([](const Work&) { return true; });
}

// Work that waits for an event comes back here, so the queue is searched afresh each time.
cudaError_t Gpu::RunQueued(const std::function<bool(const Work&)>& chosen) {
  while (fault_ == cudaSuccess) {
    const auto next = std::ranges::find_if(queue_, chosen);
    if (next == queue_.end()) return cudaSuccess;
    const std::function<void()> run = std::move(next->run);
    queue_.erase(next);
    try {
      run();
    } catch (const Fault& fault) {
      Report("error", fault.message);
      fault_ = ErrorFor(fault.kind);
    }
  }
  queue_.clear();
  return fault_;
}

void Gpu::ReportCounts() const {
  for (const auto& [name, function] : functions_) {
    const Kernel& kernel = function.kernel;
    if (kernel.launches == 0) continue;
    std::map<std::string_view, uint64_t> by_mnemonic;
    uint64_t total = 0;
    for (size_t pc = 0; pc < kernel.code.size(); ++pc) {
      const std::string_view opcode = kernel.code[pc].opcode;
      by_mnemonic[opcode.substr(0, opcode.find('.'))] += kernel.executed[pc];
      total += kernel.executed[pc];
    }
    std::string line = Cat("GPU ", ordinal_, " ", kernel.name, " launches=", kernel.launches,
                           " warp_instructions=", total);
    for (const auto& [mnemonic, count] : by_mnemonic) {
      if (count != 0) line += Cat(" ", mnemonic, "=", count);
    }
    Report("count", line);
  }
}

}  // namespace ptxrun
