#include "tools/diagnose/log_fixes.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tools/diagnose/fixes.h"
#include "tools/replay/allocator_config.h"

namespace vramtrace {
namespace {

Fix AdviceFix(const ProgramAdvice& advice) {
  return {.kind = FixKind::kProgramAdvice, .advice = advice};
}

class LogFixes {
 public:
  LogFixes(const Failure& failure, const logs::LoggedFailure& logged, const logs::LogFacts& log)
      : failure_(failure), logged_(logged), log_(log) {}

  void AddFor(const Cause& cause) {
    switch (cause.kind) {
      case CauseKind::kFragmentation:
        return ForFragmentation();
      case CauseKind::kLimit:
        return ForLimit();
      case CauseKind::kNonFramework:
        if (!AddProgramAdvice()) Add({FixKind::kFindOtherFramework});
        return;
      case CauseKind::kCapacity:
        return ForCapacity();
      case CauseKind::kOtherProcess:
        ForOtherProcesses();
        if (logged_.wanted) AddProgramAdvice();
        return;
      case CauseKind::kOversizedRequest:
        if (!logged_.exceeds_buffer_limit || !AddProgramAdvice()) Add({FixKind::kCheckSizes});
        return;
      case CauseKind::kHostOom:
        if (!Add(logged_.source->to_need_less)) Add({FixKind::kUseLessRam});
        return;
      default:
        // Whoever holds most of the device, no change to the job wins as much.
        if (cause.bytes > failure_.state.stats.reserved) ForOtherProcesses();
        AddProgramAdvice();
    }
  }

  std::vector<Fix> Take() && { return std::move(fixes_); }

 private:
  void ForFragmentation() {
    const bool is_cudas = log_.vendor == logs::Vendor::kNvidia || log_.vendor == logs::Vendor::kAmd;
    if (failure_.pool == proto::PYTORCH && is_cudas) {
      // PyTorch 2.0 stops at an option that it does not know, and Windows ignores this one.
      const bool can_expand = !log_.is_old_torch && !log_.lacks_expandable_segments &&
                              log_.system != logs::LogFacts::kWindows;
      const char* split = failure_.state.request < 128 * kMiB ? "32" : "128";
      const TorchOptions options = can_expand ? TorchOptions("").With("expandable_segments", "True")
                                              : TorchOptions("").With("max_split_size_mb", split);
      Add({.kind = FixKind::kAllocatorSetting, .settings = {TorchSetting({}, options)}});
      if (log_.is_old_torch && log_.system != logs::LogFacts::kWindows)
        Add({FixKind::kUpgradeTorch});
    } else if (failure_.pool && failure_.pool != proto::PYTORCH &&
               failure_.pool != proto::STREAM_ORDERED) {
      Add(ToUseAsyncAllocator({}, *failure_.pool));
    }
    if (!AddProgramAdvice() && fixes_.empty()) Add({FixKind::kSmallerWorkload});
  }

  void ForLimit() {
    const auto framework = logged_.source->pool ? logged_.source->pool : failure_.pool;
    if (!Add(logged_.source->to_raise_limit) && framework && framework != proto::STREAM_ORDERED) {
      Add({.kind = FixKind::kRaiseLimit, .framework = framework});
    }
  }

  void ForCapacity() {
    // A trainer may have an engine in its process, and fail in its own code.
    if (!AddProgramAdvice() || (logged_.source->pool && log_.vendor != logs::Vendor::kApple))
      Add({FixKind::kSmallerWorkload});
    if (const uint64_t idle = failure_.state.idle_in_graphs;
        idle >= failure_.state.request && idle > failure_.state.stats.reserved / 20) {
      Add({FixKind::kShareGraphPool});
    }
    if (failure_.pool == proto::JAX) Add({.kind = FixKind::kRaiseLimit, .framework = proto::JAX});
  }

  void ForOtherProcesses() {
    const auto is_idle = [](const auto& each) {
      return each.second.used && *each.second.used < each.second.total.value_or(0) / 20;
    };
    const auto idle = std::ranges::find_if(log_.devices, is_idle);
    if (idle != log_.devices.end() && idle->first != failure_.device.value_or(0)) {
      // A table counts devices in the order of their bus.
      Add({.kind = FixKind::kUseFreeGpu,
           .settings = {{Setting::kVariable, "CUDA_DEVICE_ORDER", "PCI_BUS_ID"},
                        {Setting::kVariable, "CUDA_VISIBLE_DEVICES", absl::StrCat(idle->first)}}});
    }
    Fix fix = ToGetRoomFromOthers(failure_.state);
    fix.name = log_.monitor();
    Add(std::move(fix));
  }

  // A program's options replace those of a library inside it, unless the library is a program too.
  bool AddProgramAdvice() {
    const logs::LogSource& source = *logged_.source;
    const bool is_inside = log_.program != nullptr && log_.program->name != source.name;
    if (is_inside && (source.to_need_less.kind.empty() || !source.usual_command.empty())) {
      return Add(log_.program->to_need_less);
    }
    return Add(source.to_need_less) || (log_.program != nullptr && Add(log_.program->to_need_less));
  }

  bool Add(const ProgramAdvice& advice) {
    if (!advice.kind.empty()) Add(AdviceFix(advice));
    return !advice.kind.empty();
  }

  void Add(Fix fix) {
    const auto is_same = [&fix](const Fix& other) {
      return fix.kind == other.kind && fix.advice == other.advice;
    };
    if (std::ranges::none_of(fixes_, is_same)) fixes_.push_back(std::move(fix));
  }

  const Failure& failure_;
  const logs::LoggedFailure& logged_;
  const logs::LogFacts& log_;
  std::vector<Fix> fixes_;
};

}  // namespace

std::vector<Fix> FixesForLog(const Diagnosis& diagnosis, const logs::LogFacts& log) {
  if (diagnosis.failure && log.failure) {
    LogFixes fixes(*diagnosis.failure, *log.failure, log);
    for (const Cause& cause : diagnosis.causes) fixes.AddFor(cause);
    return std::move(fixes).Take();
  }
  if (log.error && log.error->source != nullptr)
    return {AdviceFix(log.error->source->to_need_less)};
  // A fall-back is worth a change only where a small limit forced it.
  const logs::LogSource* source = !log.error && log.fallback ? log.fallback->source : nullptr;
  if (source == nullptr || source->to_raise_limit.kind.empty()) return {};
  return {AdviceFix(source->to_raise_limit)};
}

}  // namespace vramtrace
