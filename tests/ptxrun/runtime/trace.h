// A file that gets a line of JSON for each thing that the program asks of a GPU.
#pragma once

#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <string_view>
#include <variant>

namespace ptxrun {

class Trace {
 public:
  struct Field {
    std::string_view name;
    std::variant<uint64_t, std::string_view> value;  // Needs: no quote or backslash.
  };

  // With an empty path nothing is written.
  explicit Trace(const std::filesystem::path& path);

  void Write(std::string_view call, int gpu, std::initializer_list<Field> fields = {});

 private:
  std::ofstream file_;
};

}  // namespace ptxrun
