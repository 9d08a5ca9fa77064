// What the PTXRUN_ variables of the environment ask for. README.md lists them.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace ptxrun {

enum class Operation : uint8_t { kLaunch, kAllocate, kFree };

// Makes the `first` operation of a kind fail, counting from 1, and perhaps all that follow.
struct Failure {
  Operation operation;
  int gpu;
  uint64_t first;
  bool repeats;
};

struct Settings {
  // Ends the process if a variable cannot be understood.
  static Settings FromEnvironment();

  std::vector<std::string> cards;
  int processors = 1;
  std::filesystem::path code;
  std::vector<Failure> failures;
  std::filesystem::path fail_when;  // If set, operations count only while this file exists.
  std::chrono::seconds start_time{0};
  std::filesystem::path trace;
  bool count = false;
};

}  // namespace ptxrun
