#include "tools/render/locations.h"

#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tools/render/format.h"

namespace vramtrace {

using absl::StrCat;

std::string FormatLine(const std::optional<ResolvedFrame>& line) {
  if (!line) return "the unknown line";
  const uint32_t number =
      line->frame.native_offset() != 0 ? line->symbol.line() : line->frame.line();
  return number == 0 ? line->short_path : StrCat(line->short_path, ":", number);
}

std::string FormatLocation(const ResolvedFrame& place) {
  const proto::Frame& frame = place.frame;
  if (frame.native_offset() != 0) {
    const std::string& function = place.symbol.function();
    return StrCat(place.short_path,
                  place.symbol.line() != 0 ? StrCat(":", place.symbol.line())
                                           : StrCat("+0x", absl::Hex(frame.native_offset())),
                  function.empty() ? "" : " in ", function.substr(0, function.find('(', 1)));
  }
  return StrCat(place.short_path, ":", frame.line(),
                // Compiled code has the line of its decorator.
                frame.source().empty() || frame.source().starts_with('@')
                    ? StrCat(frame.function().empty() ? "" : " in ", frame.function())
                    : StrCat(" `", frame.source(), "`"));
}

std::string FormatLocation(const CallSite& site) {
  const std::optional<ResolvedFrame>& line = site.own_line();
  if (line) return FormatLocation(*line);
  return site.operation && site.has_stand_in() ? site.operation->operation() : "(no stack)";
}

std::string FormatTensor(const TensorType& tensor) {
  return StrCat(tensor.dtype, "[", absl::StrJoin(tensor.shape, ", "), "]");
}

std::string FormatInnerLocation(const CallSite& site) {
  std::vector<std::string> parts;
  if (site.is_in_helper && site.user) parts.push_back(StrCat("in ", FormatLocation(*site.user)));
  if (site.package) parts.push_back(StrCat("in ", FormatLocation(*site.package)));
  if (const auto& operation = site.operation; operation && !site.has_stand_in()) {
    // PyNode is the C++ class of every autograd.Function that is written in Python.
    const std::string& name = operation->operation();
    parts.push_back(name == "PyNode" ? "in a custom autograd Function"
                                     : StrCat("in op ", name, operation->shape().empty() ? "" : " ",
                                              operation->shape()));
  }
  if (const auto& forward = site.forward) {
    parts.push_back(StrCat("the backward of ", forward->package ? FormatLocation(*forward->package)
                                                                : FormatLocation(*forward)));
  }
  return absl::StrJoin(parts, ", ");
}

SiteText FormatSite(const CallSite& site) {
  const std::string inner = FormatInnerLocation(site);
  if (!site.is_library_call || !site.package) return {FormatLocation(site), inner};
  return {inner.substr(std::string_view("in ").size()), "called from " + FormatLocation(site)};
}

std::string NameOf(const AllocationGroup& group) {
  return group.is_outside_pools ? group.name + ", outside the pools" : group.name;
}

std::string PoolName(proto::Framework framework) { return StrCat(NameOf(framework), "'s pool"); }

std::string NameOf(const OtherProcess& other_process) {
  const std::string pid = StrCat("pid ", other_process.pid);
  if (other_process.is_same_job) {
    return StrCat(other_process.rank ? StrCat("rank ", *other_process.rank) : "another process",
                  " of this job (", other_process.program, ", ", pid, ")");
  }
  return other_process.program.empty() ? pid : StrCat(other_process.program, " (", pid, ")");
}

std::string FormatProcess(const ProcessInfo& info) {
  if (info.process.pid() == 0) return info.process.program();  // A snapshot names none.
  return StrCat(info.process.program(), " (", info.rank ? StrCat("rank ", *info.rank, ", ") : "",
                "pid ", info.process.pid(), " on ", info.process.host(), ")");
}

std::string HowItEnded(const ProcessInfo& info) {
  const auto& ending = info.ending;
  if (info.coverage == Coverage::kStillRunning) return "is still running";
  if (ending && ending->has_exit_code()) return StrCat("exited with status ", ending->exit_code());
  if (ending && ending->has_signal()) {
    return StrCat("was killed by signal ", ending->signal(), " (", strsignal(ending->signal()),
                  ")");
  }
  return "has no recorded exit";
}

FrameNames NamesOf(const proto::Frame& frame, const proto::Symbol* symbol) {
  if (!frame.operation().empty()) return {"", Printable(frame.operation())};
  if (frame.native_offset() == 0) {
    return {Printable(frame.file()), Printable(frame.function()), frame.line()};
  }
  if (symbol == nullptr) symbol = &proto::Symbol::default_instance();
  const std::string& module = frame.file();
  return {Printable(symbol->line() != 0 ? symbol->file() : module),
          Printable(!symbol->function().empty()
                        ? symbol->function()
                        : absl::StrCat(module.substr(module.rfind('/') + 1), "+0x",
                                       absl::Hex(frame.native_offset()))),
          symbol->line()};
}

}  // namespace vramtrace
