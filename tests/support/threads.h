// Runs code on several threads at once, for ThreadSanitizer to watch.
#pragma once

#include <functional>
#include <latch>
#include <thread>
#include <vector>

namespace rnsign::testing {

// Gives each job a thread, starts them together, and waits for all. Catch2's assertions are not
// thread-safe, so a job only counts what it sees.
inline void RunTogether(const std::vector<std::function<void()>>& jobs) {
  std::latch ready(std::ssize(jobs));
  std::vector<std::jthread> threads;
  threads.reserve(jobs.size());
  for (const auto& job : jobs) {
    threads.emplace_back([&] {
      ready.arrive_and_wait();
      job();
    });
  }
}

}  // namespace rnsign::testing
