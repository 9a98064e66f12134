#include "tools/import/snapshot/snapshot.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "trace_format/event.h"

namespace vramtrace::snapshot {
namespace {

using pickle::Value;

// No sum of sizes, addresses or times below these overflows.
constexpr uint64_t kMaxSize = uint64_t{1} << 40;
constexpr uint64_t kMaxNumber = uint64_t{1} << 62;

[[noreturn]] void UsageError(const std::string& why) {
  throw std::invalid_argument("the pickle is not a PyTorch memory snapshot: " + why);
}

class Parser {
 public:
  explicit Parser(const pickle::Document& document)
      : document_(document), records_left_(document.dictionaries()) {}

  Snapshot Run() {
    const Value root = document_.root();
    // torch.cuda.memory_snapshot(), and all of PyTorch 1, give the segments alone.
    const Value segments = root.is_list() ? root : root[Key("segments")];
    if (!segments.is_list()) UsageError("it has no list of segments");
    for (const Value segment : segments.items()) AddSegment(segment);
    uint64_t ordinal = 0;
    for (const Value history : root[Key("device_traces")].items()) {
      if (!history.items().empty()) AddHistory(history, DeviceAt(ordinal));
      ++ordinal;
    }
    std::erase_if(snapshot_.devices, [](const Device& device) {
      return device.segments.empty() && device.history.empty();
    });
    snapshot_.settings = Settings(document_, root[Key("allocator_settings")]);
    return std::move(snapshot_);
  }

 private:
  Value Key(std::string_view name) const { return document_.Text(name); }

  Device& DeviceAt(uint64_t ordinal) {
    if (ordinal >= kMaxDevices)
      UsageError(absl::StrCat("it has more than ", kMaxDevices, " devices"));
    std::vector<Device>& devices = snapshot_.devices;
    while (devices.size() <= ordinal) devices.push_back({static_cast<int>(devices.size())});
    return devices[ordinal];
  }

  // Each record is a dictionary of its own. Repeating one would multiply a small file's work.
  void Count(Value record) {
    if (!record.is_dict()) UsageError("a segment, block or event is no dictionary");
    if (records_left_-- == 0) UsageError("it repeats its records");
  }

  static uint64_t Number(Value value, uint64_t most, const char* name) {
    const uint64_t number = value.integer().value_or(UINT64_MAX);
    if (number > most) UsageError(absl::StrCat("a record has no valid ", name));
    return number;
  }

  static uint64_t PoolOf(Value pair) {
    const auto halves = pair.items();
    if (halves.size() != 2) return 0;
    return halves[0].integer().value_or(0) << 32 | halves[1].integer().value_or(0);
  }

  void AddSegment(Value record) {
    Count(record);
    Device& device = DeviceAt(record[Key("device")].integer().value_or(0));
    const Segment segment{{.address = Number(record[address_], kMaxNumber, "address"),
                           .size = Number(record[Key("total_size")], kMaxSize, "total_size"),
                           .stream = record[stream_].integer().value_or(0),
                           .private_pool = PoolOf(record[Key("segment_pool_id")]),
                           .frames = record[frames_]},
                          record[Key("is_expandable")].integer() == 1,
                          record[Key("segment_type")].text() == "small"};
    device.segments.push_back(segment);
    // Blocks tile their segment, and old ones have no address of their own.
    uint64_t address = segment.address;
    for (const Value block : record[Key("blocks")].items()) {
      Count(block);
      const uint64_t held = Number(block[size_], kMaxSize, "size");
      if (address + held > segment.address + segment.size)
        UsageError("a block overruns its segment");
      AddBlock(block, segment, std::exchange(address, address + held), held, device);
    }
  }

  void AddBlock(Value record, const Segment& segment, uint64_t address, uint64_t held,
                Device& device) {
    const std::string_view state = record[state_].text();
    if (!state.starts_with("active")) return;
    const auto history = record[history_].items();
    const Value newest = history.empty() ? Value() : history.front();
    std::optional<uint64_t> requested = record[requested_size_].integer();
    if (!requested) requested = newest[Key("real_size")].integer();
    if (!requested) snapshot_.has_requested_sizes = false;
    device.blocks.push_back({{.address = address,
                              .size = std::min(held, requested.value_or(held)),
                              .stream = segment.stream,
                              .private_pool = segment.private_pool,
                              .frames = (history.empty() ? record : newest)[frames_]},
                             held,
                             state != "active_allocated"});
  }

  void AddHistory(Value records, Device& device) {
    const std::array<std::pair<Value, Action>, 9> actions = {{
        {Key("alloc"), Action::kAlloc},
        {Key("free_requested"), Action::kFreeRequested},
        {Key("free_completed"), Action::kFreeCompleted},
        {Key("free"), Action::kFree},
        {Key("segment_alloc"), Action::kSegmentAlloc},
        {Key("segment_free"), Action::kSegmentFree},
        {Key("segment_map"), Action::kSegmentMap},
        {Key("segment_unmap"), Action::kSegmentUnmap},
        {Key("oom"), Action::kOutOfMemory},
    }};
    const Value action_key = Key("action");
    device.history.reserve(std::min<uint64_t>(records.items().size(), records_left_));
    for (const Value record : records.items()) {
      Count(record);
      const Value name = record[action_key];
      const auto* action = std::ranges::find(actions, name, &std::pair<Value, Action>::first);
      if (name == Value() || action == actions.end()) continue;
      Entry* last = device.history.empty() ? nullptr : &device.history.back();
      if (action->second == Action::kFreeCompleted && last != nullptr &&
          last->action == Action::kFreeRequested && record[addr_].integer() == last->address) {
        last->action = Action::kFree;
      } else {
        device.history.push_back(EntryOf(record, action->second));
      }
    }
  }

  Entry EntryOf(Value record, Action action) const {
    const bool failed = action == Action::kOutOfMemory;
    return {{.address = failed ? Number(record[device_free_], kMaxNumber, "device_free")
                               : Number(record[addr_], kMaxNumber, "addr"),
             .size = Number(record[size_], failed ? kMaxNumber : kMaxSize, "size"),
             .stream = record[stream_].integer().value_or(0),
             .private_pool = PoolOf(record[pool_id_]),
             .frames = record[frames_]},
            static_cast<int64_t>(record[time_us_].integer().value_or(0) % kMaxNumber),
            0,
            action};
  }

  const pickle::Document& document_;
  uint64_t records_left_;
  Snapshot snapshot_;
  // The keys that are looked up for every block or event.
  const Value addr_ = Key("addr");
  const Value address_ = Key("address");
  const Value device_free_ = Key("device_free");
  const Value frames_ = Key("frames");
  const Value history_ = Key("history");
  const Value pool_id_ = Key("pool_id");
  const Value requested_size_ = Key("requested_size");
  const Value size_ = Key("size");
  const Value state_ = Key("state");
  const Value stream_ = Key("stream");
  const Value time_us_ = Key("time_us");
};

}  // namespace

absl::StatusOr<Snapshot> Parse(const pickle::Document& document) try {
  return Parser(document).Run();
} catch (const std::invalid_argument& failed_allocation) {
  return absl::InvalidArgumentError(failed_allocation.what());
}

}  // namespace vramtrace::snapshot
