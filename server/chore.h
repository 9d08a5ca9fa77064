// Something that is done five times a second, on a thread of its own.
#pragma once

#include <functional>
#include <future>
#include <thread>

namespace rnsign::server {

class Chore {
 public:
  explicit Chore(std::function<void()> work)
      : thread_([work = std::move(work), stop = stop_.get_future()] {
          while (stop.wait_for(kInterval) == std::future_status::timeout) work();
        }) {}
  ~Chore() { stop_.set_value(); }

 private:
  static constexpr std::chrono::milliseconds kInterval{200};

  std::promise<void> stop_;
  std::jthread thread_;
};

}  // namespace rnsign::server
