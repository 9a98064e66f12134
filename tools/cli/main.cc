// The command line: its options, its help, and the outline that completion is made from.
#include <CLI/CLI.hpp>
#include <exception>
#include <map>
#include <sstream>

#include "absl/strings/str_split.h"
#include "tools/cli/commands.h"
#include "tools/cli/progress_bar.h"
#include "tools/cli/completion_scripts.h"
#include "tools/render/format.h"

namespace vramtrace {
namespace {

constexpr const char* kOneInput = "A trace, a folder of traces, a PyTorch snapshot, or -";

using Completion = std::string (*)(const CommandOutline&, const std::vector<CommandOutline>&);
const std::map<std::string, Completion>& Shells() {
  static const std::map<std::string, Completion> kShells = {
      {"bash", BashCompletion}, {"fish", FishCompletion}, {"zsh", ZshCompletion}};
  return kShells;
}

CLI::App* AddRun(CLI::App& app, RunOptions& options) {
  CLI::App* command = app.add_subcommand("run", "Trace a command; on an OOM, explain it");
  command
      ->add_option("-o,--output", options.folder, "Folder for the traces (default: a new one here)")
      ->type_name("DIR");
  command
      ->add_option("--max-size", options.max_size,
                   "The most disk that one trace may take (default: 1G)")
      ->type_name("SIZE");
  command->add_option("--upload", options.upload, "Copy the traces there at the end, with rclone")
      ->type_name("REMOTE");
  CLI::Option* cupti = command->add_flag("--cupti", options.cupti,
                                         "Also use CUPTI, which sees memory that the hooks miss");
  command
      ->add_flag("--no-cupti", options.no_cupti, "Never start CUPTI, even if the hooks miss memory")
      ->excludes(cupti);
  command->footer(
      "The command follows the options.\nExamples:\n  vramtrace run python train.py --epochs 3\n"
      "  vramtrace run -o traces torchrun --nproc-per-node 8 train.py");
  return command;
}

CLI::App* AddExplain(CLI::App& app, ExplainOptions& options) {
  CLI::App* command =
      app.add_subcommand("explain", "Give the verdict, the peak and the fragmentation point");
  command
      ->add_option("INPUT", options.inputs,
                   "A trace, a PyTorch snapshot, a folder of either, a log, or -")
      ->required();
  command->add_flag("--json", options.json, "Answer in JSON");
  command->footer("Examples:\n  vramtrace explain traces/ --json\n  vramtrace explain error.log");
  return command;
}

CLI::App* AddReplay(CLI::App& app, ReplayOptions& options) {
  CLI::App* command =
      app.add_subcommand("replay", "Replay a trace under other settings or on another GPU");
  command->add_option("INPUT", options.input, kOneInput)->required();
  // An empty one stands for the defaults, and CLI11 would take it for none.
  command
      ->add_option_function<std::string>(
          "--alloc-conf", [&options](const std::string& text) { options.alloc_conf = text; },
          "Allocator settings, in place of the recorded ones")
      ->type_name("STR");
  command->add_option("--capacity", options.capacity, "The size of the GPU")->type_name("SIZE");
  command->add_flag("--json", options.json, "Answer in JSON");
  command->footer(
      "With neither option, it searches the settings.\nExamples:\n  vramtrace replay traces/\n"
      "  vramtrace replay traces/ --alloc-conf expandable_segments:True --capacity 24G");
  return command;
}

CLI::App* AddTop(CLI::App& app, TopOptions& options) {
  static const std::map<std::string, Grouping> kGroupings = {{"line", Grouping::kLine},
                                                             {"stack", Grouping::kStack},
                                                             {"module", Grouping::kModule},
                                                             {"category", Grouping::kCategory},
                                                             {"library", Grouping::kLibrary}};
  CLI::App* command = app.add_subcommand("top", "List what holds the memory at one moment");
  command->add_option("INPUT", options.input, kOneInput)->required();
  command->add_option("--at", options.at, "The moment (default: peak)")
      ->type_name("peak|oom|end|TIME");
  command
      ->add_option_function<std::string>(
          "--by", [&options](const std::string& name) { options.by = kGroupings.at(name); },
          "What to group by (default: line)")
      ->check(CLI::IsMember(kGroupings));
  command->add_option("--device", options.device,
                      "The GPU (default: the failing one, else the fullest)");
  command->add_option("-n,--rows", options.rows, "How many rows to show")->capture_default_str();
  command->add_flag("--json", options.json, "Answer in JSON, with every row");
  command->footer("Example:\n  vramtrace top traces/ --at oom --by category");
  return command;
}

CLI::App* AddDiff(CLI::App& app, DiffOptions& options) {
  CLI::App* command = app.add_subcommand("diff", "Compare two runs' peaks, line by line");
  command->add_option("A", options.before, kOneInput)->required();
  command->add_option("B", options.after, "The run to compare with it")->required();
  command
      ->add_option("--fail-over", options.fail_over,
                   "Exit 1 if B's peak is higher by more than this")
      ->type_name("SIZE");
  command->add_option("-n,--rows", options.rows, "How many rows to show")->capture_default_str();
  command->add_flag("--json", options.json, "Answer in JSON, with every row");
  command->footer("Example:\n  vramtrace diff main-traces/ branch-traces/ --fail-over 200M");
  return command;
}

CLI::App* AddReport(CLI::App& app, ReportOptions& options) {
  CLI::App* command = app.add_subcommand("report", "Draw the memory in one HTML file");
  command->add_option("INPUT", options.input, "Anything that `explain` takes")->required();
  command->add_option("-o,--output", options.output, "The file to write")->type_name("FILE");
  command->footer("Example:\n  vramtrace report traces/ -o oom.html");
  return command;
}

CLI::App* AddExport(CLI::App& app, ExportOptions& options) {
  CLI::App* command = app.add_subcommand("export", "Hand the data to another tool");
  command->add_option("INPUT", options.input, kOneInput)->required();
  command->add_option("-f,--format", options.format, "What to write")
      ->check(CLI::IsMember(ExportFormats()))
      ->required();
  command->add_option("-o,--output", options.output, "The file to write (default: standard output)")
      ->type_name("FILE");
  command->footer(
      "Examples:\n  vramtrace export traces/ --format perfetto -o job.pftrace\n"
      "  vramtrace export traces/ --format csv | gzip > job.csv.gz");
  return command;
}

CLI::App* AddWatch(CLI::App& app, WatchOptions& options) {
  CLI::App* command = app.add_subcommand("watch", "Show a running job's memory");
  command->add_option("DIR", options.folder, "The folder that the job's traces go to")->required();
  command->add_option("--interval", options.interval, "How often to look")
      ->type_name("TIME")
      ->capture_default_str();
  command->add_flag("--once", options.once, "Look once, and exit");
  command->footer(
      "Ctrl-C ends it. When piped, it prints a line for each change and ends with the job.\n"
      "Examples:\n  vramtrace watch traces/\n  vramtrace watch traces/ --interval 1m >> "
      "memory.log");
  return command;
}

CLI::App* AddCollect(CLI::App& app, CollectOptions& options) {
  CLI::App* command = app.add_subcommand("collect", "Fetch traces from nodes or object storage");
  command->add_option("SOURCE", options.sources, "HOST:PATH, slurm:JOB:PATH or rclone:REMOTE:PATH")
      ->required();
  command->add_option("-o,--output", options.folder, "Folder for the traces")
      ->type_name("DIR")
      ->capture_default_str();
  command->add_option("--ssh", options.ssh, "The ssh command, with any options")
      ->type_name("COMMAND")
      ->capture_default_str();
  command->add_option("-j,--parallel", options.parallel, "How many sources to fetch at once")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  command
      ->add_option("--timeout", options.timeout_s, "Give up on a source that is silent this long")
      ->type_name("SECONDS")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  command->footer(
      "Examples:\n  vramtrace collect node1:/tmp/traces node2:/tmp/traces\n"
      "  vramtrace collect slurm:4182:/tmp/traces -o job-4182");
  return command;
}

CLI::App* AddDoctor(CLI::App& app, DoctorOptions& options) {
  CLI::App* command =
      app.add_subcommand("doctor", "Say what would be seen on this machine, by trying it");
  command->add_option("PYTHON", options.python, "The job's interpreter (default: python3)");
  command->add_flag("--touch-driver", options.touch_driver)->group("");
  command->footer(
      "It makes a context on the first GPU for a moment.\nExample:\n  vramtrace doctor "
      ".venv/bin/python");
  return command;
}

CLI::App* AddCompletion(CLI::App& app, std::string& shell) {
  CLI::App* command = app.add_subcommand("completion", "Print a shell's completion script");
  command->add_option("SHELL", shell, "The shell")->check(CLI::IsMember(Shells()))->required();
  command->footer(
      "Examples:\n  source <(vramtrace completion bash)\n  source <(vramtrace completion zsh)\n"
      "  vramtrace completion fish | source");
  return command;
}

// By what its help calls it: "FILE", "TEXT:{csv,jsonl}" or "peak|oom|TIME".
Completable CompletableOf(const CLI::Option& option) {
  using Kind = Completable::Kind;
  if (option.get_items_expected_max() == 0) return {};
  const std::string type = option.get_type_name();
  if (type.find_first_of("{|") != std::string::npos) {
    std::vector<std::string> choices =
        absl::StrSplit(type, absl::ByAnyChar(":{,}|"), absl::SkipEmpty());
    std::erase_if(choices, [](const std::string& word) { return std::isupper(word.front()) != 0; });
    return {Kind::kChoice, choices};
  }
  if (type == "DIR" || option.get_name() == "DIR") return {Kind::kFolder};
  return {type == "FILE" || option.get_positional() ? Kind::kFile : Kind::kText};
}

CommandOutline OutlineOf(const CLI::App& command) {
  CommandOutline outline{command.get_name(), command.get_description(), {}, {}};
  if (outline.name == "run") outline.arguments = {Completable::Kind::kCommand};
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_positional()) {
      outline.arguments = CompletableOf(*option);
    } else if (!option->get_group().empty()) {
      outline.options.push_back({absl::StrSplit(option->get_name(false, true), ','),
                                 option->get_description(), CompletableOf(*option)});
    }
  }
  return outline;
}

int PrintCompletion(const CLI::App& app, const std::string& shell) {
  std::vector<CommandOutline> commands;
  for (const CLI::App* command : app.get_subcommands({})) commands.push_back(OutlineOf(*command));
  return Print(Shells().at(shell)(OutlineOf(app), commands));
}

// A request for help or the version is such an error too.
int AnswerParseError(const CLI::App& app, const CLI::ParseError& error) {
  std::ostringstream help;
  std::ostringstream complaint;
  if (app.exit(error, help, complaint) == 0) return Print(help.str());
  // It quotes what was typed, which may be any file's name.
  PrintStderr(JoinLines(absl::StrSplit(complaint.str(), '\n', absl::SkipEmpty())));
  return kExitBadInput;
}

template <typename Options>
int WithProgress(int (*command)(const Options&), const Options& options,
                 const std::vector<std::string>& inputs) {
  const ProgressBar bar(inputs);
  return command(options);
}

// How many of the words are ours. After `run` and its options, all belong to the job, which has to
// get them untouched: a parser would take a `--` or an `-o` among them for its own.
size_t CountOwnWords(std::span<char*> words) {
  if (words.size() < 2 || std::string_view(words[1]) != "run") return words.size();
  size_t count = 2;
  while (count < words.size() && words[count][0] == '-') {
    const std::string_view option = words[count++];
    if (option == "--") break;
    if (option == "-o" || option == "--output" || option == "--max-size" || option == "--upload") {
      ++count;
    }
  }
  return std::min(count, words.size());
}

int Main(std::span<char*> words) {
  CLI::App app("Records a job's GPU memory, and explains why it ran out.", "vramtrace");
  app.set_version_flag("--version", "vramtrace " VRAMTRACE_VERSION);
  app.require_subcommand(0, 1);

  const size_t own_words = CountOwnWords(words);
  RunOptions run;
  run.command = words.subspan(own_words);
  const CLI::App* run_command = AddRun(app, run);
  ExplainOptions explain;
  const CLI::App* explain_command = AddExplain(app, explain);
  TopOptions top;
  const CLI::App* top_command = AddTop(app, top);
  ReplayOptions cursor;
  const CLI::App* replay_command = AddReplay(app, cursor);
  DiffOptions diff;
  const CLI::App* diff_command = AddDiff(app, diff);
  ReportOptions report;
  const CLI::App* report_command = AddReport(app, report);
  ExportOptions export_to;
  const CLI::App* export_command = AddExport(app, export_to);
  WatchOptions watch;
  const CLI::App* watch_command = AddWatch(app, watch);
  CollectOptions collect;
  const CLI::App* collect_command = AddCollect(app, collect);
  DoctorOptions doctor;
  const CLI::App* doctor_command = AddDoctor(app, doctor);
  std::string shell;
  const CLI::App* completion_command = AddCompletion(app, shell);
  // Set last, or the commands would inherit it.
  app.footer(
      "Examples:\n  vramtrace run python train.py\n  vramtrace explain error.log\n"
      "  vramtrace export --help");

  try {
    const bool has_separator =
        !run.command.empty() && std::string_view(words[own_words - 1]) == "--";
    app.parse(static_cast<int>(own_words - (has_separator ? 1 : 0)), words.data());
    if (*run_command && run.command.empty()) throw CLI::RequiredError("A command to run");
  } catch (const CLI::ParseError& error) {
    return AnswerParseError(app, error);
  }
  if (*run_command) return Run(run);
  if (*explain_command) return WithProgress(Explain, explain, explain.inputs);
  if (*top_command) return WithProgress(Top, top, {top.input});
  if (*replay_command) return WithProgress(ReplayCommand, cursor, {cursor.input});
  if (*diff_command) return WithProgress(Diff, diff, {diff.before, diff.after});
  if (*report_command) return WithProgress(Report, report, {report.input});
  if (*export_command) return WithProgress(Export, export_to, {export_to.input});
  if (*watch_command) return Watch(watch);
  if (*collect_command) return Collect(collect);
  if (*doctor_command) return Doctor(doctor);
  if (*completion_command) return PrintCompletion(app, shell);
  PrintStderr(app.help());
  return kExitBadInput;
}

}  // namespace
}  // namespace vramtrace

int main(int argc, char** argv) {
  try {
    return vramtrace::Main({argv, static_cast<size_t>(argc)});
  } catch (const std::exception& error) {
    vramtrace::Warn(error.what());
    return vramtrace::kExitBadInput;
  }
}
