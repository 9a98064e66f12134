// Any line that speaks of a failed allocation, in a wording that no other format knows.

#include <algorithm>
#include <string>
#include <utility>

#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::general {
namespace {

constexpr LogSource kProgram = {"The job"};

// How far from the anchor a word or a size is taken to be about it.
constexpr size_t kNear = 200;

enum class Place : uint8_t { kUnknown, kDevice, kHost };

// The message on either side of the anchor.
struct Sentence {
  std::string before;
  std::string after;
};

Sentence SentenceAt(const Match& match) {
  std::string before = match.LineBefore();
  before.erase(0, SaturatingSub(before.size(), kNear));
  return {std::move(before), match.LineAfter().substr(0, kNear)};
}

// Advice and questions speak of running out too.
bool IsHypothetical(const Sentence& sentence) {
  static const RE2 lead(
      R"((?i)\b(?:if|when you|avoid\w*|prevent\w*|risk|may|might|can|could|will|would|in case|)"
      R"(leads? to|caus(?:es?|ing)|except|catch|no|without)\b[^.:;!(]{0,50}$)",
      RE2::Latin1);
  static const RE2 question(R"(^[^.:;!]{0,60}\?)", RE2::Latin1);
  return RE2::PartialMatch(sentence.before, lead) || RE2::PartialMatch(sentence.after, question);
}

// From the anchor to the nearest word that `words` matches.
size_t DistanceTo(const RE2& words, const Sentence& sentence) {
  const std::string text = sentence.before + sentence.after;
  const size_t anchor = sentence.before.size();
  size_t nearest = SIZE_MAX;
  re2::StringPiece word;
  for (size_t at = 0; words.Match(text, at, text.size(), RE2::UNANCHORED, &word, 1);) {
    const auto start = static_cast<size_t>(word.data() - text.data());
    at = start + word.size();
    // The anchor's own words take about this much.
    constexpr size_t kAnchorLength = 16;
    nearest =
        std::min(nearest, SaturatingSub(anchor, at) + SaturatingSub(start, anchor + kAnchorLength));
  }
  return nearest;
}

Place PlaceOf(const Sentence& sentence) {
  static const RE2 plainly_host(
      R"((?i)host[ _]?(?:mem|alloc|register|ram)|malloc_?host|on (?:the )?host\b|pinned|)"
      R"(system (?:mem|ram)|device:? ?['"]?cpu)",
      RE2::Latin1);
  static const RE2 host(R"(CPU|\bcpu\b|\bRAM\b|\bheap\b|\bmmap|Cannot allocate memory|ENOMEM)",
                        RE2::Latin1);
  static const RE2 device(
      R"((?i:gpu|cuda|vram|vulkan|opencl|rocm|device|video mem|graphics|\bhbm|\bmetal|sycl|optix|)"
      R"(directml|d3d|dxgi|miopen)|\b(?:HIP|[NTX]PU|MLU|CL_|VK_)|\b(?:hip|cu|cl|vk)[A-Z]|\[METAL)",
      RE2::Latin1);
  if (DistanceTo(plainly_host, sentence) != SIZE_MAX) return Place::kHost;
  const size_t to_device = DistanceTo(device, sentence);
  const size_t to_host = DistanceTo(host, sentence);
  if (to_device == SIZE_MAX) return to_host == SIZE_MAX ? Place::kUnknown : Place::kHost;
  // A message that names both is mostly about the device, and tells of the host as a way out.
  return to_host < to_device && !sentence.after.contains("GPU") && !sentence.before.contains("GPU")
             ? Place::kHost
             : Place::kDevice;
}

// A size counts only where the words around it say what it is.
void ReadSizes(const Sentence& sentence, ParsedOom& oom) {
  static const std::string size =
      R"((\d+(?:,\d{3})*(?:\.\d+)?(?:[kmgtpe]i?b|bytes?)|\d+\.\d+[mg]))";
  static const std::string filler =
      R"((?:[:=(\[~]|memory|mem|of|is|was|only|size|bytes|vram|gpu|an?|)"
      R"(additional|another|about|buffer|block|tensor|for|with|device|cuda)*)";
  static const RE2 request(
      "(?:alloc(?:ate|ating|ation)?|request(?:ed|ing|s)?|need(?:ed|s)?|"
      "requir(?:ed|es)|reserve|size)" +
          filler + size,
      RE2::Latin1);
  static const RE2 request_before(
      size + R"(\)?(?:was|were)?(?:requested|required|needed|couldnot))", RE2::Latin1);
  static const RE2 bare_request(
      R"((?:ofsize|(?:size|bytes|buffer)[:=])(\d{4,})(?:[^\d.kmgt]|\.\D|$))", RE2::Latin1);
  static const RE2 free_before(size + R"((?:is|are|was)?(?:free|available)(?:[^:=\dm]|$))",
                               RE2::Latin1);
  static const RE2 free("(?:free|available)" + filler + size, RE2::Latin1);
  static const RE2 ordinal(R"((?:gpu|cuda:|device|deviceordinal)#?(\d{1,2})(?:[^\d.kmgb]|\.\D|$))",
                           RE2::Latin1);

  const std::string text = Normalized(sentence.before + sentence.after);
  const auto first_of = [&text](auto&... patterns) {
    std::string found;
    (void)(RE2::PartialMatch(text, patterns, &found) || ...);
    return found;
  };
  if (!oom.request) oom.request = ParseRequest(first_of(request, request_before, bare_request));
  if (oom.on_host) return;
  if (!oom.free) oom.free = ParseSize(first_of(free_before, free));
  if (!oom.device) oom.device = ParseDevice(first_of(ordinal));
}

void ReadFailure(const Match& match, ProcessParser& parser) {
  if (parser.IsInTraceback(match)) return;  // It is in the source.
  if (parser.IsClaimed(match)) {
    // CUDA's own error has no size, but the program that passes it on may add one.
    ParsedOom* oom = parser.Last();
    if (oom != nullptr && oom->names_no_size && !oom->request && oom->source->name == "CUDA" &&
        parser.IsInMessage(match)) {
      ReadSizes(SentenceAt(match), *oom);
    }
    return;
  }
  // A job may print such lines by the million, and one is enough.
  if (const ParsedOom* last = parser.Last();
      last != nullptr && last->request && parser.IsInMessage(match)) {
    return parser.MarkIfRaised(match);
  }
  const Sentence sentence = SentenceAt(match);
  const Place place = PlaceOf(sentence);
  if (place == Place::kUnknown && !parser.aggregator().Wants(OtherError::Kind::kUnknownOom)) return;
  if (IsHypothetical(sentence)) {
    if (parser.aggregator().Wants(OtherError::Kind::kMention))
      parser.aggregator().Add({OtherError::Kind::kMention, match.Quote()});
    return;
  }
  if (place == Place::kUnknown) {
    return parser.aggregator().Add(
        {OtherError::Kind::kUnknownOom, match.Quote(), parser.user_line});
  }
  ParsedOom* oom = parser.Loose(kProgram, match);
  if (oom == nullptr) return;
  oom->on_host |= place == Place::kHost;
  parser.MarkIfRaised(match);
  ReadSizes(sentence, *oom);
}

constexpr std::string_view kMemory =
    "_?(?:free|available|contiguous)?(?:(?:gpu|cuda|hip|device|video|graphics|host|system|cpu)_?)*"
    "(?:memory|v?ram)";

constexpr auto kRules = std::to_array<Rule>({
    {"out of", kMemory, ReadFailure},
    {"out_of", kMemory, ReadFailure},
    {"out-of-memory", "", ReadFailure},
    {"not enough", kMemory, ReadFailure},
    {"insufficient", kMemory, ReadFailure},
    {"exceeds available", kMemory, ReadFailure},
    {"exceeds the available", kMemory, ReadFailure},
    {"failed to alloc", "", ReadFailure},
    {"unable to alloc", "(?:ate)?(resources)?",
     [](const Match& match, ProcessParser& parser) {
       if (!match.Has(0)) ReadFailure(match, parser);  // That is a scheduler's.
     }},
    {"cannot alloc", "", ReadFailure},
    {"could not alloc", "", ReadFailure},
    {"can't alloc", "", ReadFailure},
    {"couldn't alloc", "", ReadFailure},
    {"cannot be allocated", "", ReadFailure},
    {"could not be allocated", "", ReadFailure},
    {"memory not available", "", ReadFailure},
    {"error allocating", "", ReadFailure},
    {"allocation fail", "", ReadFailure},
    {"allocation_fail", "", ReadFailure},
    {"allocation error", "", ReadFailure},
    {"allocation of", R"([\w.,]{1,24}?fail)", ReadFailure},
    {"alloc fail", "", ReadFailure},
    {"alloc_fail", "", ReadFailure},
    {"alloc error", "", ReadFailure},
    {"malloc", R"((?:async|managed|pitch|host|3d)?(?:\([^)]{0,40}\))?:?(?:fail|error))",
     ReadFailure},
    {"memory exhausted", "", ReadFailure},
    {"RESOURCE_EXHAUSTED", "", ReadFailure},
    {"CUDA OOM", "", ReadFailure},
    {"GPU OOM", "", ReadFailure},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::general
