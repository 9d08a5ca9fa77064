// With a name it runs that case. With none it lists the cases, as tab-separated fields.
#include <iostream>

#include "tests/ptxrun/selftest/cases.h"

int main(int argc, char** argv) {
  namespace selftest = ptxrun::selftest;
  for (const auto& cases :
       {selftest::InstructionCases(), selftest::ReportCases(), selftest::RuntimeCases()}) {
    for (const auto& [name, run, report, setting] : cases) {
      if (argc == 1) {
        std::cout << name << '\t' << report << '\t' << setting << '\n';
      } else if (name == argv[1]) {
        run();
        return 0;
      }
    }
  }
  return argc == 1 ? 0 : 2;
}
