#include "tests/ptxrun/runtime/machine.h"

#include <cstdlib>
#include <thread>

namespace ptxrun {
namespace {

void ReportCounts() {
  const std::scoped_lock lock(Machine::Get().mutex);
  for (const Gpu& gpu : Machine::Get().gpus) gpu.ReportCounts();
}

}  // namespace

Machine::Machine() {
  for (int i = 0; i < std::ssize(settings.cards); ++i)
    gpus.emplace_back(i, settings, memory, trace);
  if (settings.count) std::atexit(ReportCounts);
}

void Machine::AwaitStart() {
  std::call_once(started, [&] {
    trace.Write("start", 0);  // No call holds the mutex yet.
    std::this_thread::sleep_for(settings.start_time);
  });
}

// It is never destroyed, as static destructors may call the runtime.
Machine& Machine::Get() {
  static Machine& machine = *new Machine;
  return machine;
}

}  // namespace ptxrun
