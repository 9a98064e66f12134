// The BFC allocator of TensorFlow and JAX, and the errors that pass its failures on.

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::bfc {
namespace {

constexpr LogSource kBfc = {"XLA's allocator"};
constexpr LogSource kAsync = {"TensorFlow", proto::STREAM_ORDERED};
constexpr LogSource kDriver = {"The framework"};

struct BfcState {
  std::optional<int> listed_device;
  bool region_starts = false;
  bool driver_refused = false;
  Bytes compiler_budget;
};

// Nothing in a dump says which framework it is, but the path of its source does.
ParsedOom& Prepared(ParsedOom& oom, const Match& match, ProcessParser& parser) {
  const std::string_view line = match.before.substr(match.before.rfind('\n') + 1);
  const auto has = [line](const char* part) { return line.contains(part); };
  if (!oom.pool && (has("external/xla") || has("external/tsl") || has("org_tensorflow"))) {
    oom.pool = proto::JAX;
  } else if (!oom.pool && (has("tensorflow") || has("external/local_"))) {
    oom.pool = proto::TENSORFLOW;
  }
  oom.limit_is_automatic = true;
  oom.driver_refused = parser.state<BfcState>().driver_refused;
  oom.compiler_budget = parser.state<BfcState>().compiler_budget;
  return oom;
}

ParsedOom& Dump(const Match& match, ProcessParser& parser) {
  return Prepared(parser.Continue(kBfc, match), match, parser);
}

void KeepOpen(const Match& match, ProcessParser& parser) { parser.Current(kBfc, match); }

void SetAllocator(std::string_view name, ParsedOom& oom) {
  static const RE2 gpu(R"((?:gpu|xla)_(\d+)_bfc)");
  std::string ordinal;
  if (RE2::PartialMatch(name, gpu, &ordinal)) oom.device = ParseDevice(ordinal);
  oom.on_host |= name.contains("cpu") || name.contains("host");
}

void ReadRefusal(const Match& match, ProcessParser& parser) {
  static const RE2 allocator(R"(\((\w+)\)$)");
  if (match.Has(2)) {
    ++parser.aggregator().counts.absorbed;
    parser.Dismiss(match);
    return;
  }
  // Before TensorFlow 1.4, this line closed the dump.
  ParsedOom& oom = match.Has(3) ? parser.Continue(kBfc, match) : parser.Begin(kBfc, match);
  oom.request = match.Request(match.Has(1) ? 1 : 0);
  SetAllocator(match.Behind(allocator), Prepared(oom, match, parser));
}

template <bool in_use>
void ReadChunk(const Match& match, ProcessParser& parser) {
  static const RE2 named(R"(^[^\]]*? by op (\S{1,200}) action_count)", RE2::Latin1);
  constexpr size_t kChunkLength = 70;
  Chunk chunk{.size = match.Size(1).value_or(0), .in_use = in_use};
  chunk.starts_region = std::exchange(parser.state<BfcState>().region_starts, false);
  const std::string_view address = match.groups[0];
  std::from_chars(address.data(), address.data() + address.size(), chunk.address, 16);
  re2::StringPiece operation;
  if (in_use && match.rest.substr(0, kChunkLength).contains(" by op "))
    RE2::PartialMatch(match.rest, named, &operation);
  parser.AddChunk(Dump(match, parser), chunk, {operation.data(), operation.size()});
}

void ReadStats(const Match& match, ProcessParser& parser) {
  if (ParsedOom* oom = parser.Current(kAsync, match)) {
    oom->live = oom->reserved = match.Size(1);
    return;
  }
  ParsedOom& oom = Dump(match, parser);
  oom.limit = match.Size(0);
  oom.live = match.Size(1);
}

// Groups: the pool's size and its limit.
void ReadPool(const Match& match, ProcessParser& parser) {
  ParsedOom& oom = Dump(match, parser);
  oom.reserved = match.Size(0);
  oom.limit = match.Size(1);
}

// An error comes long after its dump, and of several failures may name any.
ParsedOom& ReadError(const Match& match, ProcessParser& parser, Bytes request,
                     proto::Framework likely) {
  ParsedOom* oom = parser.Last();
  if (oom == nullptr || (oom->source != &kBfc && oom->source != &kAsync)) {
    oom = &Prepared(parser.Begin(kBfc, match), match, parser);
  }
  if (!oom->request) oom->request = request;
  if (!oom->pool) oom->pool = likely;
  parser.MarkIfRaised(match);
  return *oom;
}

Bytes TensorBytes(std::string_view shape, std::string_view type) {
  double bytes = type == "double" ? 8 : type == "float" ? 4 : type == "half" ? 2 : 1;
  if (const size_t digits = type.find_first_of("0123456789"); digits != std::string_view::npos) {
    bytes = static_cast<double>(ParseSize(type.substr(digits)).value_or(0)) / 8;
  }
  for (const auto each : absl::StrSplit(std::string(shape), ',', absl::SkipEmpty())) {
    bytes *= static_cast<double>(ParseSize({each.data(), each.size()}).value_or(0));
  }
  if (type.empty() || !(bytes >= 1)) return std::nullopt;
  return static_cast<uint64_t>(std::min(bytes, 0x1p62));
}

void ReadTensor(const Match& match, ProcessParser& parser) {
  const Bytes bytes = TensorBytes(match.groups[0], match.groups[1]);
  ParsedOom& oom = ReadError(match, parser, bytes, proto::TENSORFLOW);
  if (oom.pool == proto::JAX) oom.pool = proto::TENSORFLOW;
  SetAllocator(match.groups[2], oom);
  // The dump may give the same request with two decimals.
  if (bytes && oom.request && Agrees(*bytes, *oom.request)) {
    oom.request = bytes;
    oom.tensor = absl::StrCat(std::string(match.groups[1]), "[", std::string(match.groups[0]), "]");
  }
}

void ReadSizelessError(const Match& match, ProcessParser& parser) {
  ReadError(match, parser, std::nullopt, proto::TENSORFLOW).names_no_size = true;
}

void ReadXlaError(const Match& match, ProcessParser& parser) {
  ParsedOom& oom = ReadError(match, parser, match.Request(0), proto::JAX);
  if (match.Has(1)) oom.device = match.Device(1);
}

template <bool on_host>
void ReadDriverRefusal(const Match& match, ProcessParser& parser) {
  parser.state<BfcState>().driver_refused |= !on_host;
  const ParsedOom* last = parser.Last();
  if (last != nullptr && last->is_retry && last->on_host == on_host) return;
  ParsedOom& oom = parser.Begin(kDriver, match);
  oom.request = match.Request(0);
  oom.on_host = on_host;
  oom.is_retry = !oom.was_raised;
}

DeviceFacts& Listed(ProcessParser& parser) {
  return parser.aggregator().device(parser.state<BfcState>().listed_device);
}

void ReadStartingMemory(const Match& match, ProcessParser& parser) {
  Listed(parser).total = match.Size(0);
  Listed(parser).free_at_start = match.Size(1);
}

constexpr std::string_view kChunk = R"((?:0x)?([0-9a-f]{1,16})(?: next \d+)? of size {count})";

constexpr auto kRules = std::to_array<Rule>({
    {"ran out of memory trying to allocate",
     R"({size}(?:\(rounded to (\d+)\))?(?:(with freed_by_count|\. The caller)|(\. See logs))?)",
     ReadRefusal},
    {"Total Chunks:", "", KeepOpen},
    {"| Requested Size:", "", KeepOpen},
    {"Chunks of size", "", KeepOpen},
    {"Next region of size", "",
     [](const Match&, ProcessParser& parser) { parser.state<BfcState>().region_starts = true; }},
    {"InUse at", kChunk, ReadChunk<true>},
    {"Chunk at", kChunk, ReadChunk<true>},
    {"Free at", kChunk, ReadChunk<false>},
    {"Sum Total of in-use chunks:", "{size}",
     [](const Match& match, ProcessParser& parser) { Dump(match, parser).live = match.Size(0); }},
    {"total_region_allocated_bytes_:", R"((\d+) memory_limit_: {count})", ReadPool},
    {"Total bytes in pool:", R"((\d+) memory_limit_: {count})", ReadPool},
    {"Total size in pool:", "{size} memory_limit_: {size}", ReadPool},
    {"Limit:", R"((\d+\.\d+[kmgt]ib|\d+?)(?:20\d\d-.{0,40}?|[^0-9.].{0,40}?)??InUse: {amount})",
     ReadStats},
    {"MaxInUse:", "{amount}",
     [](const Match& match, ProcessParser& parser) {
       if (ParsedOom* oom = parser.Current(kBfc, match)) oom->peak_live = match.Size(0);
     }},
    {"allocator.cc:", R"(\d+\]([*_x]{100}))",
     [](const Match& match, ProcessParser& parser) {
       Dump(match, parser).dump.occupancy_map = match.groups[0];
     }},

    {"OOM when allocating tensor",
     R"((?:with|of) shape\[([\d,]*)\])"
     R"((?: and type (b?float(?:16|32|64|8)?|double|half|bool|(?:u?int|complex)\d+))?)"
     R"((?:.{0,90}?by allocator (gpu_\d+_bfc|\w{0,12}?(?:cpu|host)))?)",
     ReadTensor},
    {"Out of memory while trying to allocate", "{size}", ReadXlaError},
    {"Failed to allocate request for", R"([^(]{0,20}\({size}\) on device ordinal {last})",
     ReadXlaError},
    {"Dst tensor is not initialized", "", ReadSizelessError},
    {"Error: failed to allocate memory", R"([\[{|])", ReadSizelessError},
    {"}} failed to allocate memory", "", ReadSizelessError},
    {"failed to allocate", R"([\d.]+[kmgt]?i?b?\({size}\) from device:.{0,60}?OUT_OF_MEMORY)",
     ReadDriverRefusal<false>},
    {"failed to alloc", "{size} on host", ReadDriverRefusal<true>},

    {"cuMemAllocAsync failed to allocate", "{size}",
     [](const Match& match, ProcessParser& parser) {
       parser.Begin(kAsync, match).request = match.Request(0);
     }},
    {"Free memory/Total memory:", R"((\d+)/{count})",
     [](const Match& match, ProcessParser& parser) {
       ParsedOom& oom = parser.Continue(kAsync, match);
       oom.free = match.Size(0);
       oom.total = match.Size(1);
     }},

    // What is printed as the job starts.
    {"Can't reduce memory use below", "{size}",
     [](const Match& match, ProcessParser& parser) {
       parser.state<BfcState>().compiler_budget = match.Size(0);
     }},
    {"Found device", R"((\d+) with properties)",
     [](const Match& match, ProcessParser& parser) {
       parser.state<BfcState>().listed_device = match.Device(0);
     }},
    {"deviceMemorySize:", "{size}",
     [](const Match& match, ProcessParser& parser) { Listed(parser).total = match.Size(0); }},
    {"totalMemory:", "{size} freeMemory: {size}", ReadStartingMemory},
    {"Total memory:", "{size} Free memory: {size}", ReadStartingMemory},
    {"/device:GPU:", R"((\d+) with {size} memory)",
     [](const Match& match, ProcessParser& parser) {
       parser.aggregator().device(match.Device(0)).pool_limit = match.Size(1);
     }},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::bfc
