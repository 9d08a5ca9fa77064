#include "cli/progress.h"

#include <absl/strings/str_format.h>
#include <indicators/progress_bar.hpp>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "core/log.h"

namespace rnsign::cli {

using namespace std::chrono_literals;

std::optional<InputPosition> PositionInStandardInput() {
  struct stat input{};
  if (fstat(STDIN_FILENO, &input) != 0 || !S_ISREG(input.st_mode) || input.st_size == 0)
    return std::nullopt;
  const off_t offset = std::clamp<off_t>(lseek(STDIN_FILENO, 0, SEEK_CUR), 0, input.st_size);
  return InputPosition{static_cast<size_t>(offset), static_cast<size_t>(input.st_size)};
}

struct Progress::Bar {
  indicators::ProgressBar bar{indicators::option::BarWidth{30},
                              indicators::option::Stream{std::cerr}};
  bool drawn = false;
};

Progress::Progress(std::string noun, std::optional<size_t> total)
    : noun_(std::move(noun)),
      total_(total),
      start_(std::chrono::steady_clock::now()),
      next_draw_(start_ + 250ms) {
  // Lines that are typed at the terminal, or printed to it, would run through the bar.
  const bool lines_on_terminal =
      !total && (isatty(STDIN_FILENO) != 0 || isatty(STDOUT_FILENO) != 0);
  if (isatty(STDERR_FILENO) != 0 && !lines_on_terminal) bar_ = std::make_unique<Bar>();
}

Progress::~Progress() { Erase(); }

void Progress::Warn(std::string_view message) {
  Erase();
  Log(Severity::kWarning, message);
}

std::optional<double> Progress::Fraction() const {
  if (fraction_) return fraction_;
  if (total_) return static_cast<double>(count_) / static_cast<double>(*total_);
  const std::optional<InputPosition> input = PositionInStandardInput();
  if (!input) return std::nullopt;
  return static_cast<double>(input->offset) / static_cast<double>(input->size);
}

absl::Status Progress::Summary() const {
  if (failures_ == 0) return absl::OkStatus();
  return Invalid(failures_, " of ", count_, " ", noun_, " failed");
}

void Progress::Step(const absl::Status& outcome) {
  if (!outcome.ok()) {
    Erase();
    Log(Severity::kError, outcome.message());
    ++failures_;
  }
  ++count_;
  if (!bar_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_draw_) return;
  next_draw_ = now + 100ms;

  const auto count = static_cast<double>(count_);
  const std::string text =
      absl::StrFormat("%d %s, %.0f a second", count_, noun_,
                      count / std::chrono::duration<double>(now - start_).count());
  if (const auto fraction = Fraction()) {
    bar_->bar.set_option(indicators::option::PostfixText{text});
    // At 100 the bar would end its line, and could no longer be erased.
    bar_->bar.set_progress(static_cast<size_t>(99 * *fraction));
  } else {
    std::cerr << '\r' << text << "\x1b[K" << std::flush;
  }
  bar_->drawn = true;
}

void Progress::Erase() {
  if (bar_ && std::exchange(bar_->drawn, false)) std::cerr << "\r\x1b[K" << std::flush;
}

}  // namespace rnsign::cli
