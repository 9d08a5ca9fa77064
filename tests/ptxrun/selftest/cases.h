// Small programs that are right or wrong on purpose, to test ptxrun itself. They expect two H100s.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

#define CHECK(condition)                                                   \
  do {                                                                     \
    if (!(condition)) {                                                    \
      std::fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
      std::exit(1);                                                        \
    }                                                                      \
  } while (false)

namespace ptxrun::selftest {

struct Case {
  std::string_view name;
  void (*run)();
  std::string_view report;   // What ptxrun must say. Empty if the case must pass.
  std::string_view setting;  // NAME=VALUE, for the environment.
};

std::vector<Case> InstructionCases();
std::vector<Case> ReportCases();
std::vector<Case> RuntimeCases();

}  // namespace ptxrun::selftest
