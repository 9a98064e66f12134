#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/inputs.h"
#include "tools/cli/output_file.h"
#include "tools/cli/progress_bar.h"
#include "tools/cli/quantities.h"
#include "tools/diagnose/diagnose.h"
#include "tools/render/lines.h"
#include "tools/symbols/native_names.h"
#include "tools/watch/live_job.h"
#include "tools/watch/prometheus.h"
#include "tools/watch/watch_text.h"

namespace vramtrace {
namespace {

struct WatchOptions {
  std::string folder;
  std::string interval = "1s";
  std::optional<std::string> prometheus;
  bool once = false;
};

namespace fs = std::filesystem;
using absl::StrCat;
using Statuses = std::vector<const LiveStatus*>;

constexpr int64_t kShortestIntervalUs = 10'000;
constexpr winsize kUsualSize{24, 80, 0, 0};

std::optional<Diagnosis> DiagnoseTrace(const std::string& path) {
  const auto trace = OpenEvents(path);
  return trace.ok() ? std::optional(Diagnose(**trace)) : std::nullopt;
}

// The recorder makes the folder, and then each file, only when a process first uses the GPU.
std::vector<std::string> TracesIn(const std::string& folder) {
  if (!fs::exists(folder)) return {};
  if (!fs::is_directory(folder)) return {folder};
  std::vector<std::string> paths = ListTraces(folder);
  std::erase_if(paths, [](const std::string& path) {
    std::error_code is_gone;
    return fs::is_empty(path, is_gone) || is_gone;
  });
  return paths;
}

// Each trace is held open.
void AllowManyFiles() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

std::string Now(const char* format) {
  return absl::FormatTime(format, absl::Now(), absl::LocalTimeZone());
}

// A quiet job gives nothing to write, so a reader that has left is noticed here.
void Sleep(int64_t time_us) {
  pollfd output{STDOUT_FILENO, 0, 0};
  const timespec time = absl::ToTimespec(absl::Microseconds(time_us));
  if (ppoll(&output, 1, &time, nullptr) > 0) DieOfClosedPipe();
}

// Each frame leaves the terminal's modes as it found them, so any signal may end or stop us.
int DrawFrame(const std::string& folder, const Statuses& job, bool is_first) {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row < 2) size = kUsualSize;
  const size_t height = size.ws_row;
  Lines lines = WatchScreen(StrCat(Now("%H:%M:%S "), folder), job, height - 1);
  for (Line& line : lines) line = CutToWidth(line, size.ws_col);
  const std::string frame = JoinLines(lines, TakesColor(STDOUT_FILENO));
  // What was on the screen is scrolled away, not erased. Then: go home, keep wide characters from
  // wrapping, clear each line before it is written, clear the rest, and wrap again.
  const int error = WriteAll(
      STDOUT_FILENO, StrCat(std::string(is_first ? height - 1 : 0, '\n'), "\x1b[H\x1b[?7l\x1b[K",
                            absl::StrReplaceAll(frame, {{"\n", "\n\x1b[K"}}), "\x1b[J\x1b[?7h"));
  return error == 0 ? 0
                    : UsageError(StrCat("cannot write to the terminal: ", std::strerror(error)));
}

// Prints the lines that differ from the last time.
class Log {
 public:
  int Add(const Statuses& job) {
    const std::string time = Now("%Y-%m-%d %H:%M:%S ");
    Lines news;
    for (const LiveStatus* status : job) {
      std::vector<std::string> lines;
      for (const Line& line : WatchLog(*status)) lines.push_back(line.text());
      std::vector<std::string>& last = last_[status->path];
      for (const std::string& line : lines) {
        if (!std::ranges::contains(last, line)) news.emplace_back(time + line);
      }
      last = std::move(lines);
    }
    return Print(news);
  }

 private:
  std::map<std::string, std::vector<std::string>> last_;
};

// Returns the exit status if there is nothing to show.
std::optional<int> RefuseIfUnreadable(const std::string& folder, const Statuses& job) {
  if (job.empty()) return UsageError(folder + ": there is no .vramtrace file here");
  if (std::ranges::any_of(job, [](const LiveStatus* each) { return each->problem.empty(); }))
    return std::nullopt;
  return UsageError(StrCat(job.front()->path, ": ", job.front()->problem));
}

int WriteMetrics(const WatchOptions& options, const Statuses& job) {
  if (!options.prometheus) return 0;
  const auto write = [&job](const ByteSink& sink) {
    sink(RenderPrometheus(job));
    return 0;
  };
  return WriteOutput(*options.prometheus, kPrometheusOpening, write, Readers::kByUmask);
}

int LookOnce(const WatchOptions& options, LiveJob& job) {
  const std::string& folder = options.folder;
  {
    const ProgressBar bar;
    job.Settle();
  }
  const Statuses statuses = job.Statuses();
  if (const std::optional<int> refusal = RefuseIfUnreadable(folder, statuses)) return *refusal;
  if (const int status = WriteMetrics(options, statuses); status != 0) return status;
  return IsScreen(STDOUT_FILENO) ? Print(WatchScreen(folder, statuses, SIZE_MAX))
                                 : Log().Add(statuses);
}

int WatchOnScreen(const WatchOptions& options, int64_t interval_us, LiveJob& job) {
  const std::string& folder = options.folder;
  for (bool is_first = true;; is_first = false) {
    if (const int status = WriteMetrics(options, job.Statuses()); status != 0) return status;
    if (const int status = DrawFrame(folder, job.Statuses(), is_first); status != 0) return status;
    Sleep(interval_us);
    job.Refresh(TracesIn(folder));
  }
}

int WatchInLog(const WatchOptions& options, int64_t interval_us, LiveJob& job) {
  const std::string& folder = options.folder;
  if (job.Statuses().empty()) Warn(StrCat("waiting for a trace in ", folder));
  Log log;
  for (bool has_begun = false;; job.Refresh(TracesIn(folder))) {
    const Statuses statuses = job.Statuses();
    has_begun |= !statuses.empty();
    if (has_begun && std::ranges::none_of(statuses, &LiveStatus::is_running)) break;
    if (const int status = WriteMetrics(options, statuses); status != 0) return status;
    if (const int status = log.Add(statuses); status != 0) return status;
    Sleep(interval_us);
  }
  job.Settle();
  if (const std::optional<int> refusal = RefuseIfUnreadable(folder, job.Statuses()))
    return *refusal;
  if (const int status = WriteMetrics(options, job.Statuses()); status != 0) return status;
  return log.Add(job.Statuses());
}

int Watch(const WatchOptions& options) {
  const std::optional<int64_t> interval_us = ParseTime(options.interval);
  if (!interval_us || *interval_us < kShortestIntervalUs) {
    return UsageError("--interval takes a time of 10ms or more, such as 0.5s or 1m");
  }
  AllowManyFiles();
  LiveJob job(DiagnoseTrace, [](Catalog& catalog) {
    for (const proto::Symbol& symbol : LookUpNativeNames(catalog, false)) catalog.AddSymbol(symbol);
  });
  {
    const ProgressBar bar;
    job.Refresh(TracesIn(options.folder));
  }
  if (options.once) return LookOnce(options, job);
  return (IsScreen(STDOUT_FILENO) ? WatchOnScreen : WatchInLog)(options, *interval_us, job);
}

}  // namespace

Command AddWatch(CLI::App& app) {
  static WatchOptions options;
  CLI::App* command = app.add_subcommand("watch", "Show a running job's memory");
  command->add_option("DIR", options.folder, "The folder that the job's traces go to")->required();
  command->add_option("--interval", options.interval, "How often to look")
      ->type_name("TIME")
      ->capture_default_str();
  command
      ->add_option("--prometheus", options.prometheus,
                   "Also keep metrics in this file, for node_exporter")
      ->type_name("FILE");
  command->add_flag("--once", options.once, "Look once, and exit");
  command->footer(
      "Ctrl-C ends it. When piped, it prints a line for each change and ends with the job.\n"
      "Examples:\n  vramtrace watch traces/\n  vramtrace watch traces/ --interval 1m >> "
      "memory.log");
  return {command, [] { return Watch(options); }};
}

}  // namespace vramtrace
