// rnsign-leaks: see leaks.h.
#include <absl/strings/numbers.h>

#include <iostream>

#include "tests/leaks/leaks.h"

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 2 && words[0] == "taint") return rnsign::testing::CheckTaint(words[1]);
  if (double seconds = 0;
      words.size() >= 2 && words[0] == "timing" && absl::SimpleAtod(words[1], &seconds))
    return rnsign::testing::CheckTiming(seconds, {words.begin() + 2, words.end()});
  std::cerr << "usage: rnsign-leaks timing SECONDS [ENGINE...]\n"
               "       valgrind --max-stackframe=500000 rnsign-leaks taint ENGINE\n";
  return 2;
}
