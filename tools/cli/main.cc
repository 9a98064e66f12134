#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>

#include "tools/cli/commands.h"
#include "tools/render/words.h"

namespace vramtrace {

void Say(const std::string& message) {
  (void)fprintf(stderr, "vramtrace: %s\n", Printable(message).c_str());
}

namespace {

// How many of the words are ours. After `run` and its options, all belong to the job, which has to
// get them untouched: a parser would take a `--` or an `-o` among them for its own.
size_t CountOwnWords(std::span<char*> words) {
  if (words.size() < 2 || std::string_view(words[1]) != "run") return words.size();
  size_t count = 2;
  while (count < words.size() && words[count][0] == '-') {
    const std::string_view option = words[count++];
    if (option == "--") break;
    if (option == "-o" || option == "--output") ++count;
  }
  return std::min(count, words.size());
}

int Main(std::span<char*> words) {
  CLI::App app("Records a job's GPU memory, and explains why it ran out.", "vramtrace");
  app.set_version_flag("--version", "vramtrace " VRAMTRACE_VERSION);
  app.require_subcommand(0, 1);

  const size_t own_words = CountOwnWords(words);
  RunOptions run{.folder = {}, .command = words.subspan(own_words)};
  CLI::App* run_command = app.add_subcommand("run", "Trace a command; on an OOM, explain it");
  run_command
      ->add_option("-o,--output", run.folder, "Folder for the traces (default: a new one here)")
      ->type_name("DIR");
  run_command->add_flag("--no-cupti", run.no_cupti, "Record with the hooks alone");
  run_command->footer(
      "The command follows the options:\n  vramtrace run python train.py --epochs 3");

  ExplainOptions explain;
  CLI::App* explain_command =
      app.add_subcommand("explain", "Give the verdict, the peak and the fragmentation point");
  explain_command->add_option("INPUT", explain.inputs, "A trace, a folder of traces, or -")
      ->required();
  explain_command->add_flag("--json", explain.json, "Answer in JSON");
  explain_command->footer("Example:\n  vramtrace explain traces/ --json");

  DoctorOptions doctor;
  CLI::App* doctor_command =
      app.add_subcommand("doctor", "Say what would be seen on this machine, by trying it");
  doctor_command->add_option("PYTHON", doctor.python, "The job's interpreter (default: python3)");
  doctor_command->add_flag("--touch-driver", doctor.touch_driver)->group("");
  doctor_command->footer(
      "It makes a context on the first GPU for a moment.\nExample:\n  vramtrace doctor "
      ".venv/bin/python");

  try {
    const bool has_separator =
        !run.command.empty() && std::string_view(words[own_words - 1]) == "--";
    app.parse(static_cast<int>(own_words - (has_separator ? 1 : 0)), words.data());
    if (*run_command && run.command.empty()) throw CLI::RequiredError("A command to run");
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitBadInput;
  }
  if (*run_command) return Run(run);
  if (*explain_command) return Explain(explain);
  if (*doctor_command) return Doctor(doctor);
  (void)fputs(app.help().c_str(), stderr);
  return kExitBadInput;
}

}  // namespace
}  // namespace vramtrace

int main(int argc, char** argv) {
  try {
    return vramtrace::Main({argv, static_cast<size_t>(argc)});
  } catch (const std::exception& error) {
    vramtrace::Say(error.what());
    return vramtrace::kExitBadInput;
  }
}
