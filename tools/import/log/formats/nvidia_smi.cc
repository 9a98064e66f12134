// The tables of nvidia-smi and gpustat.

#include <array>
#include <utility>

#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::nvidia_smi {
namespace {

struct TableState {
  std::optional<int> device;  // Whose second row is still to come.
};

// The text between the last bar and the anchor.
std::string CellBefore(const Match& match) {
  std::string cell(match.before.substr(match.before.rfind('|') + 1));
  std::erase(cell, '\n');
  return cell;
}

// A device has two rows: its number is before its bus id, and its memory after its power.
void ReadDevice(const Match& match, ProcessParser& parser) {
  static const RE2 number(R"(^\s*(\d+) )", RE2::Latin1);
  std::string ordinal;
  RE2::PartialMatch(CellBefore(match), number, &ordinal);
  parser.state<TableState>().device = ParseDevice(ordinal);
}

void ReadMemory(const Match& match, ProcessParser& parser) {
  if (!parser.state<TableState>().device) return;
  DeviceFacts& device =
      parser.aggregator().device(std::exchange(parser.state<TableState>().device, std::nullopt));
  device.used = match.Size(0);
  device.total = match.Size(1);
  device.processes.clear();
}

void ReadProcess(const Match& match, ProcessParser& parser) {
  static const RE2 row(R"(\s*(\d+)\s+(?:\S+\s+\S+\s+)?(\d+)\s+[CGM+]+\s+(.{1,100}?)\s+(\d+))",
                       RE2::Latin1);
  std::string ordinal;
  OtherProcess process;
  uint32_t mebibytes = 0;
  if (!RE2::FullMatch(CellBefore(match), row, &ordinal, &process.pid, &process.program,
                      &mebibytes)) {
    return;
  }
  process.bytes = mebibytes * kMiB;
  std::vector<OtherProcess>& listed = parser.aggregator().device(ParseDevice(ordinal)).processes;
  if (listed.size() < kMaxListedProcesses) listed.push_back(process);
}

// gpustat has a row for each device: "[0] NAME | 44'C, 0 % | 15836 / 16130 MB".
void ReadGpustat(const Match& match, ProcessParser& parser) {
  static const RE2 number(R"(\[(\d+)\][^\[]*$)");
  const std::optional<int> ordinal = ParseDevice(match.Behind(number));
  if (!ordinal) return;
  DeviceFacts& device = parser.aggregator().device(ordinal);
  device.used = ParseSize(std::string(match.groups[0]) + "mib");
  device.total = match.Size(1);
  device.processes.clear();
}

constexpr std::string_view kMemory = R"((\d+MiB)/(\d+MiB))";

constexpr auto kRules = std::to_array<Rule>({
    {"| 0000", "[0-9a-f]*:[0-9a-f]{2}:", ReadDevice},
    {"W |", kMemory, ReadMemory},
    {"N/A |", kMemory, ReadMemory},
    {"MiB |", "", ReadProcess},
    {"C,", R"([\d?%,]{1,16}(?:\([^)]{0,20}\))?(?:,[\d/?]+W)?\|(\d+)/(\d+MB))", ReadGpustat},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::nvidia_smi
