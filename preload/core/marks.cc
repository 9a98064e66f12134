#include <array>
#include <cstdio>
#include <string>
#include <unordered_map>

#include "preload/core/recorder.h"
#include "trace_format/secrets.h"

namespace vramtrace::preload {
namespace {

// A job that numbers its phases must not grow us. A forgotten name is defined again.
constexpr size_t kMaxLabels = 1024;

struct Labels {
  std::unordered_map<std::string, LabelId> by_name;
};

// Under the recorder's lock. A forked child starts in its parent's phase.
constinit std::array<char, 256> current_name{};

void AddMark(Recording& recording) {
  const std::string name = current_name.data();
  auto& labels = recording.state<Labels>().by_name;
  if (labels.size() >= kMaxLabels) labels.clear();
  LabelId& label = labels[name];
  if (label == 0 && !name.empty()) {
    label = recording.writer().Define(records::Label{HideSecretsInText(name)});
  }
  recording.AddIfChanged({.layer = proto::DEVICE, .api = "mark"},
                         {.kind = proto::MARK, .size = label});
}

}  // namespace

void AddEarlyMark(Recording& recording) { AddMark(recording); }

// What follows belongs to the phase `name`; to none if that is null or empty.
extern "C" [[gnu::visibility("default")]] void vramtrace_mark(const char* name) noexcept {
  RecorderAccess access({.may_start = false, .is_event = true});
  if (access.has_lock()) {
    (void)snprintf(current_name.data(), current_name.size(), "%s", name != nullptr ? name : "");
  }
  access.Run(AddMark);
}

}  // namespace vramtrace::preload
