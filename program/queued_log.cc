#include "program/queued_log.h"

#include <spdlog/async.h>
#include <spdlog/sinks/dist_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <csignal>
#include <thread>

#include "core/log.h"

namespace rnsign {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxLines = 8192;

// Writes to standard error, and owns up to lost lines.
class CountingSink final : public spdlog::sinks::dist_sink_mt {
 public:
  CountingSink() { add_sink(std::make_shared<spdlog::sinks::stderr_sink_mt>()); }

 private:
  void sink_it_(const spdlog::details::log_msg& line) override {
    if (const size_t lost = pool_->overrun_counter(); lost > reported_) {
      const std::string note =
          absl::StrCat(lost - reported_, " lines were lost while standard error was blocked");
      reported_ = lost;
      dist_sink::sink_it_({line.logger_name, spdlog::level::warn, note});
    }
    dist_sink::sink_it_(line);
  }

  spdlog::details::thread_pool* const pool_ = spdlog::thread_pool().get();
  size_t reported_ = 0;
};

}  // namespace

void UseQueuedLog() {
  // Its thread takes no signal.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  spdlog::init_thread_pool(kMaxLines, 1);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  spdlog::create_async_nb<CountingSink>("rnsign")->set_pattern(kLogPattern,
                                                               spdlog::pattern_time_type::utc);
  std::at_quick_exit(FlushQueuedLog);
}

void FlushQueuedLog() {
  const auto pool = spdlog::thread_pool();
  if (!pool) return;
  Logger().flush();  // When the thread has taken this from the queue, all before it is written.
  const auto give_up = std::chrono::steady_clock::now() + 1s;
  while (pool->queue_size() > 0 && std::chrono::steady_clock::now() < give_up)
    std::this_thread::sleep_for(1ms);
}

}  // namespace rnsign
