// rnsign-leaks: see leaks.h.
#include <absl/strings/numbers.h>

#include <iostream>

#include "tests/leaks/leaks.h"

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const bool every_size = words.size() == 3 && words[2] == "--every-size";
  if ((words.size() == 2 || every_size) && words[0] == "taint")
    return rnsign::testing::CheckTaint(words[1], every_size);
  if (double seconds = 0;
      words.size() >= 2 && words[0] == "timing" && absl::SimpleAtod(words[1], &seconds))
    return rnsign::testing::CheckTiming(seconds, {words.begin() + 2, words.end()});
  std::cerr << "usage: rnsign-leaks timing SECONDS [ENGINE...]\n"
               "       valgrind --max-stackframe=500000 rnsign-leaks taint ENGINE [--every-size]\n";
  return 2;
}
