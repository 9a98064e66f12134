#include "tools/import/snapshot/import.h"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "tools/base/scratch_folder.h"
#include "tools/import/snapshot/device_events.h"

namespace vramtrace {
namespace {

using snapshot::DeviceEvents;
using snapshot::Snapshot;
using Devices = std::deque<DeviceEvents>;

records::Process ProcessOf(const std::string& path, const Snapshot& snapshot) {
  records::Process process{.program = path == "-" ? "the snapshot" : path};
  for (const snapshot::Device& device : snapshot.devices) {
    if (device.history.empty()) continue;
    const int64_t first = device.history.front().unix_us;
    if (process.start_unix_us == 0 || first < process.start_unix_us) process.start_unix_us = first;
  }
  if (!snapshot.settings.text().empty()) {
    process.environment = {{"PYTORCH_CUDA_ALLOC_CONF", snapshot.settings.text()}};
  }
  return process;
}

void WriteHistories(Devices& devices, int64_t start_unix_us) {
  for (int64_t time_us = 0;;) {
    DeviceEvents* earliest = nullptr;
    int64_t unix_us = INT64_MAX;
    for (DeviceEvents& device : devices) {
      if (const snapshot::Entry* entry = device.next(); entry && entry->unix_us < unix_us) {
        earliest = &device;
        unix_us = entry->unix_us;
      }
    }
    if (earliest == nullptr) return;
    time_us = std::max(time_us, unix_us - start_unix_us);
    earliest->WriteNext(time_us);
  }
}

// The older form of _record_memory_history keeps one entry unless it is told otherwise.
bool ShowsWork(const snapshot::Device& device) {
  const auto has = [&device](snapshot::Action action) {
    return std::ranges::contains(device.history, action, &snapshot::Entry::action);
  };
  return has(snapshot::Action::kOutOfMemory) ||
         (device.history.size() > 1 && has(snapshot::Action::kAlloc));
}

void StateGaps(const Snapshot& snapshot, const Devices& devices, bool has_stacks,
               TraceWriter& writer) {
  const auto note = [&writer](proto::Gap::What what, std::string_view sentence) {
    writer.WriteMetadata(records::Gap{what, sentence});
  };
  note(proto::Gap::SNAPSHOT,
       "A snapshot shows PyTorch's pool alone: not the device's size, other libraries or other "
       "processes. `vramtrace run` shows those.");
  if (std::ranges::all_of(snapshot.devices, [](const auto& one) { return one.history.empty(); })) {
    note(proto::Gap::HISTORY,
         "This one has no history, so it shows no failure, and its peak is the moment it was "
         "taken. Call torch.cuda.memory._record_memory_history() before the work.");
  } else if (std::ranges::none_of(snapshot.devices, ShowsWork)) {
    note(proto::Gap::HISTORY,
         "Its history is too short to show the job's work. Give "
         "torch.cuda.memory._record_memory_history() a larger max_entries.");
  } else if (!std::ranges::all_of(devices, &snapshot::Start::is_consistent, &DeviceEvents::start)) {
    note(proto::Gap::HISTORY,
         "Its history does not lead to its final state, so events are missing and the figures may "
         "be wrong. Take the snapshot while recording is on, with no action skipped.");
  } else if (std::ranges::any_of(devices,
                                 [](auto& one) { return !one.start().segments.empty(); })) {
    note(proto::Gap::SNAPSHOT,
         "Its history starts mid-run. Peaks, failures and times are those since then, and older "
         "blocks may have no stack.");
  }
  uint64_t retries = 0;
  for (const DeviceEvents& device : devices) retries += device.retries();
  if (retries != 0) {
    note(
        proto::Gap::SNAPSHOT,
        absl::StrCat("The GPU was full ", retries == 1 ? "once" : absl::StrCat(retries, " times"),
                     ": PyTorch had to empty its cache and retry. That is slow, and a near miss."));
  }
  if (!snapshot.has_requested_sizes) note(proto::Gap::SNAPSHOT, "Its sizes include rounding.");
  if (!has_stacks) note(proto::Gap::PYTHON_STACKS, "the snapshot has none");
}

absl::StatusOr<InputFile> WriteTrace(const std::string& path, const pickle::Document& document,
                                     Snapshot& snapshot) try {
  const records::Process process = ProcessOf(path, snapshot);
  // The file outlives its name while it is open. That is unique, since a spool is named after it.
  std::optional<ScratchFolder> folder(std::in_place);
  const std::string name = folder->path() / folder->path().filename();
  TraceWriter writer(name, process, {});
  absl::StatusOr<InputFile> trace = InputFile::Open(name);
  folder.reset();

  snapshot::Stacks stacks(document, writer);
  Devices devices;
  for (snapshot::Device& device : snapshot.devices) {
    devices.emplace_back(device, snapshot.settings, stacks, writer).WriteStart();
  }
  WriteHistories(devices, process.start_unix_us);
  StateGaps(snapshot, devices, stacks.has_any(), writer);
  writer.Finish({});
  return trace;
} catch (const std::invalid_argument& failed_allocation) {
  return absl::InvalidArgumentError(failed_allocation.what());
} catch (const std::system_error& error) {
  return absl::UnavailableError(
      absl::StrCat("cannot write a temporary file (", error.code().message(), "); set TMPDIR"));
}

}  // namespace

absl::StatusOr<std::unique_ptr<TraceReader>> ImportSnapshot(const std::string& path,
                                                            InputFile& file) {
  const auto document = pickle::Document::Read(file);
  if (!document.ok()) return document.status();
  absl::StatusOr<Snapshot> snapshot = snapshot::Parse(**document);
  if (!snapshot.ok()) return snapshot.status();
  absl::StatusOr<InputFile> trace = WriteTrace(path, **document, *snapshot);
  if (!trace.ok()) return trace.status();
  return TraceReader::Open(path, *std::move(trace));
}

}  // namespace vramtrace
