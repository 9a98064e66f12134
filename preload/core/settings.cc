#include "preload/core/settings.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "trace_format/bytes.h"
#include "trace_format/control_message.h"
#include "trace_format/layout.h"

namespace vramtrace::preload {
namespace {

const char* Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

Settings ReadSettings() {
  Settings settings;
  const std::string_view disable = Variable("VRAMTRACE_DISABLE");
  settings.disabled = !disable.empty() && disable != "0";
  if (const std::string_view cupti = Variable("VRAMTRACE_CUPTI"); !cupti.empty()) {
    settings.cupti = cupti == "0" ? CuptiSetting::kNever : CuptiSetting::kAlways;
  }
  (void)snprintf(settings.file_prefix.data(), settings.file_prefix.size(), "%s",
                 Variable("VRAMTRACE_PREFIX"));

  (void)snprintf(settings.notices.data(), settings.notices.size(), "%s",
                 Variable(kControlVariable));
  settings.max_bytes =
      std::max(kLeastMaxTraceBytes,
               SizeFromText(Variable("VRAMTRACE_MAX_SIZE")).value_or(kDefaultMaxTraceBytes));

  const char* folder = Variable("VRAMTRACE_OUTPUT");
  char* path = settings.folder.data();
  const bool from_here = folder[0] != '/' && getcwd(path, settings.folder.size()) != nullptr;
  const size_t used = from_here ? std::strlen(path) : 0;
  (void)snprintf(path + used, settings.folder.size() - used, "%s%s",
                 from_here && folder[0] != '\0' ? "/" : "", folder);
  return settings;
}

[[gnu::constructor]] void ReadSettingsAtLoad() { GetSettings(); }

}  // namespace

// Another library's constructor may call a hook before ours has run.
const Settings& GetSettings() {
  static const Settings settings = ReadSettings();
  return settings;
}

}  // namespace vramtrace::preload
