// The host's RAM: allocators, and the OOM killers of the kernel, Slurm, Kubernetes and Ray.

#include <array>

#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::host {
namespace {

constexpr LogSource kAllocator = {"The job"};
constexpr LogSource kKernel = {.name = "The kernel's OOM killer"};
constexpr LogSource kSlurm = {
    .name = "Slurm",
    .to_need_less = {"slurm_memory", "ask Slurm for more RAM with --mem or --mem-per-gpu"}};
constexpr LogSource kContainer = {
    .name = "The container's runtime",
    .to_need_less = {"container_memory", "raise the container's memory limit"}};
constexpr LogSource kRay = {"Ray"};
constexpr LogSource kSharedMemory = {
    .name = "The job",
    .to_need_less = {"enlarge_shm",
                     "enlarge /dev/shm (docker run --shm-size=16g or --ipc=host; in Kubernetes, an "
                     "emptyDir with medium: Memory), or use fewer data-loading workers"},
    .meaning =
        "That is how a full /dev/shm shows. Processes pass data through it, and a container "
        "has 64 MiB unless it is given more. The GPU's memory is not involved."};

void ReadRefusal(const Match& match, ProcessParser& parser) {
  ParsedOom& oom = parser.Restate(kAllocator, match, true);
  if (!oom.request) oom.request = match.Request(0);
}

template <const LogSource& killer>
void ReadKill(const Match& match, ProcessParser& parser) {
  ParsedOom& oom = parser.Restate(killer, match, true);
  oom.was_raised = true;
  if (!match.Has(0)) return;
  oom.quote = match.Quote();
  oom.label.pid = match.Size(0);
  oom.own = match.Size(1);
}

// OutOfMemoryError is a GPU's, and so is RMM's bad_alloc.
void ReadMemoryError(const Match& match, ProcessParser& parser) {
  const bool is_whole_name =
      match.before.empty() || match.before.ends_with('\n') || match.before.ends_with(' ');
  if (is_whole_name && match.rest.starts_with("MemoryError") && !match.Has(0) &&
      !match.normalized_before.ends_with("outof") && !match.normalized_before.ends_with("except")) {
    ReadRefusal(match, parser);
  }
}

void ReadBadAlloc(const Match& match, ProcessParser& parser) {
  const ParsedOom* last = parser.Last();
  if (!match.Has(0) && (last == nullptr || last->on_host)) ReadRefusal(match, parser);
}

void ReadSigkill(const Match& match, ProcessParser& parser) {
  parser.aggregator().Add({OtherError::Kind::kKilled, match.Quote()});
}

constexpr auto kRules = std::to_array<Rule>({
    {"DefaultCPUAllocator:", "(?:cant|not enough)(?:.{0,30}?you tried to allocate {size})?",
     ReadRefusal},
    {"Unable to allocate", R"((?:{size}|\d+\.[kmgt]ib)? for an array)", ReadRefusal},
    {"[Errno 12] Cannot allocate memory", "", ReadRefusal},
    {"paging file is too small", "", ReadRefusal},
    {"MemoryError", "(:)?", ReadMemoryError},
    {"std::bad_alloc", "(:|.{0,30}?std::bad_alloc:)?", ReadBadAlloc},

    {"killed by signal: Bus error", "", ReadSizeless<kSharedMemory, true>},
    {"bus error encountered in worker", "", ReadSizeless<kSharedMemory, true>},
    {"unable to write to file </torch_", "", ReadSizeless<kSharedMemory, true>},
    {"unable to allocate shared memory(shm)", "", ReadSizeless<kSharedMemory, true>},
    {"shared memory segment /dev/shm", "", ReadSizeless<kSharedMemory, true>},

    {"invoked oom-killer", "", ReadKill<kKernel>},
    {"out of memory: Kill", R"((?:ed)? process (\d+)(?:.{0,80}?anon-rss:{size})?)",
     ReadKill<kKernel>},
    {"oom-kill event", "", ReadKill<kSlurm>},
    {"oom_kill event", "", ReadKill<kSlurm>},
    {"Exceeded job memory limit", "", ReadKill<kSlurm>},
    {"Exceeded step memory limit", "", ReadKill<kSlurm>},
    {": task", R"(s?[\d,-]+: Out Of Memory)", ReadKill<kSlurm>},
    {"OOMKilled", "(: false)?",
     [](const Match& match, ProcessParser& parser) {
       if (!match.Has(0)) ReadKill<kContainer>(match, parser);
     }},
    {"killed due to the node running low on memory", "", ReadKill<kRay>},

    {"SIGKILL", "", ReadSigkill},
    {"killed by signal: Killed", "", ReadSigkill},
    {"exit code 137", "", ReadSigkill},
    {"exitcode: -9", "", ReadSigkill},
    {"return code = -9", "", ReadSigkill},
    {"Killed", "",
     [](const Match& match, ProcessParser& parser) {
       // As a shell says it.
       static const RE2 word(R"(^Killed(?:\n|$|  ))", RE2::Latin1);
       if (RE2::PartialMatch(match.rest, word)) ReadSigkill(match, parser);
     }},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::host
