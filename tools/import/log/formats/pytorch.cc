#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs {
namespace {

constexpr Library kTorch = {"PyTorch", proto::PYTORCH};

// PyTorch prints 2^64 for a figure that it does not have.
Bytes Plausible(Bytes bytes) { return bytes < uint64_t{1} << 60 ? bytes : std::nullopt; }

template <Bytes Report::*field>
void SetFromGroup(const Match& match, Speaker& speaker) {
  if (Report* report = speaker.Current(kTorch, match)) report->*field = Plausible(match.Size(0));
}

template <Bytes Report::*field>
void SetFromBefore(const Match& match, Speaker& speaker) {
  Report* report = speaker.Current(kTorch, match);
  if (report != nullptr && !(report->*field)) report->*field = match.SizeBefore();
}

void Begin(const Match& match, Speaker& speaker) { speaker.Begin(kTorch, match); }

void ReadRequest(const Match& match, Speaker& speaker) {
  if (match.squeezed_before.ends_with("you")) return;  // The CPU allocator's wording.
  speaker.Set(kTorch, match, &Report::request, match.Has(0) ? match.Size(0) : uint64_t{1} << 60);
}

void ReadOldTotal(const Match& match, Speaker& speaker) {
  static const RE2 device(R"(\(gpu(\d+);[^;]*$)");
  if (const Bytes total = match.SizeBefore()) {
    speaker.Set(kTorch, match, &Report::total, total).device = ParseDevice(match.Behind(device));
  }
}

void ReadTotal(const Match& match, Speaker& speaker) {
  static const RE2 device(R"(gpu(\d+)$)");
  Report& report = speaker.Set(kTorch, match, &Report::total, match.Size(0));
  report.device = ParseDevice(match.Behind(device));
  report.free = match.Size(1);
}

void ReadProcess(const Match& match, Speaker& speaker) {
  Report* report = speaker.Current(kTorch, match);
  const Bytes bytes = Plausible(match.Size(1));
  if (report == nullptr || !bytes || report->processes.size() == kMaxListedProcesses) return;
  report->processes.push_back({static_cast<uint32_t>(match.Size(0).value_or(0)), "", *bytes});
}

void ReadCached(const Match& match, Speaker& speaker) {
  Report* report = speaker.Current(kTorch, match);
  const Bytes cached = match.SizeBefore();
  if (report != nullptr && report->live && cached) report->reserved = *report->live + *cached;
}

constexpr auto kRules = std::to_array<Rule>({
    {"Error: CUDA out of memory", "", Begin},
    {"Error: HIP out of memory", "", Begin},
    {"Tried to allocate", "(?:{size}|more than 1EB)", ReadRequest},
    {"allowed;", "", SetFromBefore<&Report::limit>},

    // Up to 2.0.
    {"total capacity;", "", ReadOldTotal},
    {"already allocated;", "", SetFromBefore<&Report::live>},
    {"free;", "", SetFromBefore<&Report::free>},
    {"cached)", "", ReadCached},
    {"reserved in total by PyTorch", "", SetFromBefore<&Report::reserved>},

    // From 2.1, which misspells "capacity".
    {"has a total capac", "i?ty of {size}(?: of which {size} is free)?", ReadTotal},
    {"Process", R"((\d+) has {size} memory in use)", ReadProcess},
    {"this process has", "{size} memory in use", SetFromGroup<&Report::own>},
    {"Of the allocated memory", "{size} is allocated",
     [](const Match& match, Speaker& speaker) {
       speaker.Set(kTorch, match, &Report::live, match.Size(0));
     }},
    {"is reserved by PyTorch but", "", ReadCached},
    {"would exceed per_process_memory_fraction", "(?: limit. Requested size: {size})?",
     [](const Match& match, Speaker& speaker) {
       speaker.Set(kTorch, match, &Report::request, match.Size(0)).blames_cap = true;
     }},

    // backend:cudaMallocAsync, whose pool gives back all that is not live before it fails.
    {"Error: Allocation on device", "", Begin},
    {"would exceed allowed memory", "",
     [](const Match& match, Speaker& speaker) {
       static const RE2 device(R"(device(\d+)$)");
       const Report* last = speaker.Last();
       Report& report = last != nullptr && last->request ? speaker.Begin(kTorch, match)
                                                         : speaker.Continue(kTorch, match);
       report.device = ParseDevice(match.Behind(device));
       report.pool = proto::STREAM_ORDERED;
     }},
    {"Currently allocated :", "{size}",
     [](const Match& match, Speaker& speaker) {
       Report* report = speaker.Current(kTorch, match);
       if (report != nullptr) report->live = report->reserved = match.Size(0);
     }},
    {"Requested :", "{size}",
     [](const Match& match, Speaker& speaker) {
       Report* report = speaker.Current(kTorch, match);
       if (report != nullptr && !report->request) report->request = match.Size(0);
     }},
    {"Device limit :", "{size}", SetFromGroup<&Report::total>},
    {"Free (according to CUDA):", "{size}", SetFromGroup<&Report::free>},
    {"user-supplied memory fraction) :", "{size}", SetFromGroup<&Report::limit>},
});

}  // namespace

Rules PyTorchRules() { return kRules; }

}  // namespace vramtrace::logs
