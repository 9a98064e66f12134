#include "tools/cli/progress_bar.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>

#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "tools/analysis/trace_pass.h"
#include "tools/cli/console.h"
#include "tools/cli/inputs.h"

namespace vramtrace {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Clock::duration kTimeout = std::chrono::seconds(1);
constexpr Clock::duration kTick = std::chrono::milliseconds(100);
constexpr int kWidth = 24;

std::string BarAfter(Clock::duration elapsed) {
  const auto seconds = elapsed / std::chrono::seconds(1);
  std::string cells(kWidth, ' ');
  if (const std::optional<double> done = TracePass::FractionDone()) {
    std::fill_n(cells.begin(), static_cast<int>(*done * kWidth), '=');
    return absl::StrFormat("[%s] %d%%, %d s", cells, static_cast<int>(*done * 100), seconds);
  }
  constexpr std::string_view kSweeper = "<=>";
  constexpr int kTravel = kWidth - static_cast<int>(kSweeper.size());
  cells.replace(std::abs(elapsed / kTick % (2L * kTravel) - kTravel), kSweeper.size(), kSweeper);
  return absl::StrFormat("[%s] %d s", cells, seconds);
}

void Draw(const std::future<void>& finished) {
  const Clock::time_point start = Clock::now();
  for (auto wait = kTimeout; finished.wait_for(wait) == std::future_status::timeout; wait = kTick) {
    ShowStatus(BarAfter(Clock::now() - start));
  }
  ShowStatus("");
}

// False unless it is all in plain files. A pipe is as slow as its writer, who may use the screen.
bool Foresee(const std::string& input) {
  const absl::StatusOr<std::vector<std::string>> paths = FilesOf(input);
  if (input == "-" || !paths.ok()) return false;
  for (const std::string& path : *paths) {
    std::error_code is_no_plain_file;
    const uint64_t bytes = std::filesystem::file_size(path, is_no_plain_file);
    if (is_no_plain_file) return false;
    TracePass::Foresee(path, bytes);
  }
  return true;
}

}  // namespace

ProgressBar::ProgressBar(const std::vector<std::string>& inputs) {
  if (IsScreen(STDERR_FILENO) && std::ranges::all_of(inputs, Foresee)) {
    drawer_ = std::jthread(Draw, finished_.get_future());
  }
}

ProgressBar::~ProgressBar() { finished_.set_value(); }

}  // namespace vramtrace
