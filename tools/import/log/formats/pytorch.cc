#include <array>

#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::pytorch {
namespace {

constexpr LogSource kTorch = {"PyTorch", proto::PYTORCH};
constexpr LogSource kMps = {
    .name = "PyTorch",
    .to_need_less = {"mps_need_less",
                     "use a smaller batch, smaller inputs or float16, and call "
                     "torch.mps.empty_cache() between stages; PYTORCH_MPS_HIGH_WATERMARK_RATIO=0.0 "
                     "lifts the limit, but the Mac may then hang"}};

// PyTorch prints 2^64 for a figure that it does not have.
Bytes Plausible(Bytes bytes) { return bytes < uint64_t{1} << 60 ? bytes : std::nullopt; }

template <Bytes PrintedSizes::* field>
void SetFromGroup(const Match& match, ProcessParser& parser) {
  if (ParsedOom* oom = parser.Current(kTorch, match)) oom->*field = Plausible(match.Size(0));
}

template <Bytes PrintedSizes::* field>
void SetFromBefore(const Match& match, ProcessParser& parser) {
  ParsedOom* oom = parser.Current(kTorch, match);
  if (oom != nullptr && !(oom->*field)) oom->*field = match.SizeBefore();
}

void Begin(const Match& match, ProcessParser& parser) { parser.Begin(kTorch, match); }

void ReadRequest(const Match& match, ProcessParser& parser) {
  if (match.normalized_before.ends_with("you")) return;  // The CPU allocator's wording.
  parser.Set(kTorch, match, &ParsedOom::request,
             match.Has(0) ? match.Request(0) : uint64_t{1} << 60);
}

void ReadOldTotal(const Match& match, ProcessParser& parser) {
  static const RE2 device(R"(\(gpu(\d+);[^;]*$)");
  if (const Bytes total = match.SizeBefore()) {
    parser.facts().is_old_torch = true;
    parser.Set(kTorch, match, &ParsedOom::total, total).device = ParseDevice(match.Behind(device));
  }
}

void ReadTotal(const Match& match, ProcessParser& parser) {
  static const RE2 device(R"(gpu(\d+)$)");
  ParsedOom& oom = parser.Set(kTorch, match, &ParsedOom::total, match.Size(0));
  oom.device = ParseDevice(match.Behind(device));
  oom.free = match.Size(1);
}

void ReadProcess(const Match& match, ProcessParser& parser) {
  ParsedOom* oom = parser.Current(kTorch, match);
  const Bytes bytes = Plausible(match.Size(1));
  if (oom == nullptr || !bytes || oom->processes.size() == kMaxListedProcesses) return;
  oom->processes.push_back({static_cast<uint32_t>(match.Size(0).value_or(0)), "", *bytes});
}

void ReadCached(const Match& match, ProcessParser& parser) {
  ParsedOom* oom = parser.Current(kTorch, match);
  const Bytes cached = match.SizeBefore();
  if (oom != nullptr && oom->live && cached) oom->reserved = *oom->live + *cached;
}

// Groups: the pool's heaps once its cache is released, the process's other buffers, and the most
// that it may have. That stands for the device, since a Mac's GPU has no memory of its own.
void ReadMps(const Match& match, ProcessParser& parser) {
  parser.facts().vendor = Vendor::kApple;
  parser.facts().program = &kMps;
  ParsedOom& oom = parser.Begin(kTorch, match);
  oom.live = oom.reserved = match.Size(0);
  oom.own = oom.live.value_or(0) + match.Size(1).value_or(0);
  oom.total = match.Size(2);
  if (oom.total) oom.free = SaturatingSub(*oom.total, *oom.own);
}

// Only older releases go on to give figures.
void BeginAsync(const Match& match, ProcessParser& parser) {
  parser.Begin(kTorch, match).names_no_size = true;
}

// memory_summary() is printed once the error is caught, so it only stands in for missing figures.
void ReadSummary(const Match& match, ProcessParser& parser) {
  ParsedOom* oom = parser.Last();
  if (oom == nullptr || oom->on_host || oom->live || oom->total) return;
  oom->live = match.Size(0);
  oom->peak_live = match.Size(1);
}

constexpr auto kRules = std::to_array<Rule>({
    {"Error: CUDA out of memory", "", Begin},
    {"Error: HIP out of memory", "", Begin},
    {"XPU out of memory", "",
     [](const Match& match, ProcessParser& parser) {
       parser.facts().vendor = Vendor::kIntel;
       Begin(match, parser);
     }},
    {"NPU out of memory", "", ReadVendor<Vendor::kAny>},
    {"MPS backend out of memory",
     R"(\(MPS allocated: {size}, other allocations: {size}(?:, max allowed: {size}|\)))", ReadMps},
    {"Error: Invalid buffer size:", "{size}",
     [](const Match& match, ProcessParser& parser) {
       parser.facts().vendor = Vendor::kApple;
       parser.Set(kTorch, match, &ParsedOom::request, match.Request(0)).exceeds_buffer_limit = true;
     }},
    {"| Allocated memory |", R"({size}\|{size})", ReadSummary},
    {"expandable_segments not supported", "",
     [](const Match&, ProcessParser& parser) { parser.facts().lacks_expandable_segments = true; }},
    {"Tried to allocate", "(?:{size}|more than 1EB)", ReadRequest},
    {"allowed;", "", SetFromBefore<&ParsedOom::limit>},

    // Up to 2.0.
    {"total capacity;", "", ReadOldTotal},
    {"already allocated;", "", SetFromBefore<&ParsedOom::live>},
    {"free;", "", SetFromBefore<&ParsedOom::free>},
    {"cached)", "", ReadCached},
    {"reserved in total by PyTorch", "", SetFromBefore<&ParsedOom::reserved>},

    // From 2.1, which misspells "capacity".
    {"has a total capac", "i?ty of {size}(?: of which {size} is free)?", ReadTotal},
    {"Process", R"((\d+) has {size} memory in use)", ReadProcess},
    {"this process has", "{size} memory in use", SetFromGroup<&ParsedOom::own>},
    {"Of the allocated memory", "{size} is allocated",
     [](const Match& match, ProcessParser& parser) {
       parser.Set(kTorch, match, &ParsedOom::live, match.Size(0));
     }},
    {"allocated in private pools", "", SetFromBefore<&ParsedOom::idle_in_private_pools>},
    {"is reserved by PyTorch but", "", ReadCached},
    {"would exceed per_process_memory_fraction", "(?: limit. Requested size: {size})?",
     [](const Match& match, ProcessParser& parser) {
       parser.Set(kTorch, match, &ParsedOom::request, match.Size(0)).blames_cap = true;
     }},

    // backend:cudaMallocAsync, whose pool gives back all that is not live before it fails.
    {"Error: Allocation on device", "", BeginAsync},
    {"!!! Allocation on device", "", BeginAsync},
    {"would exceed allowed memory", "",
     [](const Match& match, ProcessParser& parser) {
       static const RE2 device(R"(device(\d+)$)");
       const ParsedOom* last = parser.Last();
       ParsedOom& oom = last != nullptr && last->request ? parser.Begin(kTorch, match)
                                                         : parser.Continue(kTorch, match);
       oom.device = ParseDevice(match.Behind(device));
       oom.pool = proto::STREAM_ORDERED;
       oom.names_no_size = false;
     }},
    {"Currently allocated :", "{size}",
     [](const Match& match, ProcessParser& parser) {
       ParsedOom* oom = parser.Current(kTorch, match);
       if (oom != nullptr) oom->live = oom->reserved = match.Size(0);
     }},
    {"Requested :", "{size}",
     [](const Match& match, ProcessParser& parser) {
       ParsedOom* oom = parser.Current(kTorch, match);
       if (oom != nullptr && !oom->request) oom->request = match.Request(0);
     }},
    {"Device limit :", "{size}", SetFromGroup<&ParsedOom::total>},
    {"Free (according to CUDA):", "{size}", SetFromGroup<&ParsedOom::free>},
    {"user-supplied memory fraction) :", "{size}", SetFromGroup<&ParsedOom::limit>},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::pytorch
