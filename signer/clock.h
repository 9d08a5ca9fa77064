// Time, as an argument, so that tests can supply their own.
#pragma once

#include <chrono>
#include <ctime>

namespace rnsign {

using Time = std::chrono::steady_clock::time_point;
using Seconds = std::chrono::duration<double>;

inline constexpr Time kNever = Time::max();

inline Time After(Time start, Seconds delay) {
  return start + std::chrono::duration_cast<Time::duration>(delay);
}

inline Seconds ReadClock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

class Clock {
 public:
  virtual ~Clock() = default;

  virtual Time Now() const { return std::chrono::steady_clock::now(); }

  // The processor time of the calling thread, which other programs' load does not inflate.
  virtual Seconds ThreadTime() const { return ReadClock(CLOCK_THREAD_CPUTIME_ID); }
};

}  // namespace rnsign
