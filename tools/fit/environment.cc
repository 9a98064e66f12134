#include "tools/fit/environment.h"

#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "tools/run/environment.h"
#include "trace_format/control_message.h"

namespace vramtrace::fit {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRuntime = "libcudart_fake.so";
constexpr int kMostGpus = 16;

void Extend(std::string& list, const std::string& entry, const char* separator) {
  absl::StrAppend(&list, list.empty() ? "" : separator, entry);
}

void Set(const Environment& settings, Environment& environment) {
  for (const auto& [name, value] : settings) environment[name] = value;
}

fs::path LinkSimulator(const fs::path& scratch) {
  const fs::path installed = InstalledFile("fake_gpu", "the simulator");
  fs::path folder = scratch / "simulator";
  fs::create_directory(folder);
  for (const auto& each : fs::directory_iterator(installed)) {
    fs::create_symlink(each.path(), folder / each.path().filename());
  }
  // A wheel holds no links, and compilers look for this name.
  if (!fs::exists(folder / "libcuda.so")) fs::create_symlink("libcuda.so.1", folder / "libcuda.so");
  return folder;
}

}  // namespace

Environment SimulatedEnvironment(const fs::path& scratch, int gpu_count) {
  PrepareToRecord(scratch, "");
  Environment variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("FAKE_GPU_")) {
      variables.insert(absl::StrSplit(*entry, absl::MaxSplits('=', 1)));
    }
  }
  for (const char* name : {kControlVariable, "VRAMTRACE_DISABLE", "VRAMTRACE_MAX_SIZE"}) {
    variables.erase(name);
  }
  for (const char* name : {"RANK", "LOCAL_RANK"}) {
    if (variables.contains(name)) Set({{name, "0"}}, variables);
  }

  const std::string folder = variables["FAKE_GPU_FOLDER"] = LinkSimulator(scratch);
  std::vector<std::string> preloaded = absl::StrSplit(variables["LD_PRELOAD"], ':');
  std::erase_if(preloaded, [](const std::string& each) { return each.ends_with(kRuntime); });
  preloaded.push_back(absl::StrCat(folder, "/", kRuntime));
  variables["LD_PRELOAD"] = absl::StrJoin(preloaded, ":");
  const std::string libraries = std::exchange(variables["LD_LIBRARY_PATH"], folder);
  if (!libraries.empty()) Extend(variables["LD_LIBRARY_PATH"], libraries, ":");
  variables["TRITON_LIBCUDA_PATH"] = folder;

  // The job may well choose other cards itself, so there are many behind those that it sees.
  std::string& visible = variables["CUDA_VISIBLE_DEVICES"];
  const auto count = gpu_count != 0 ? gpu_count : std::ranges::count(visible, ',') + 1;
  visible.assign(1, '0');
  for (int device = 1; device < count; ++device) absl::StrAppend(&visible, ",", device);
  variables["FAKE_GPU_DEVICES"] = std::to_string(kMostGpus);

  Set({{kSimulatedVariable, "1"},
       {"VRAMTRACE_CUPTI", "0"},
       {"GLOO_SOCKET_IFNAME", "lo"},
       {"TORCH_NCCL_RANKS_PER_ROOT", "1000000"},  // Or it would wait for other roots.
       {"PYTHONUNBUFFERED", "1"},                 // The job may be stopped at any time.
       // JAX would ask the real CUPTI for its version, and time kernels for minutes.
       {"JAX_SKIP_CUDA_CONSTRAINTS_CHECK", "1"}},
      variables);
  Extend(variables["XLA_FLAGS"], "--xla_gpu_autotune_level=0", " ");
  return variables;
}

void UseKernelCache(const fs::path& folder, Environment& environment) {
  environment["TORCHINDUCTOR_CACHE_DIR"] = folder / "torchinductor_fit";
  environment["TRITON_CACHE_DIR"] = folder / "triton";
  environment["PYTORCH_KERNEL_CACHE_PATH"] = folder;
  environment["VRAMTRACE_FIT_BYTECODE"] = folder / "bytecode";
  environment["CUPY_CACHE_DIR"] = folder / "cupy";
}

void SilenceServices(bool has_network, Environment& environment) {
  const Environment silent = {{"WANDB_MODE", "disabled"},        {"COMET_MODE", "DISABLED"},
                              {"NEPTUNE_MODE", "debug"},         {"CLEARML_OFFLINE_MODE", "1"},
                              {"HF_HUB_DISABLE_TELEMETRY", "1"}, {"RAY_USAGE_STATS_ENABLED", "0"},
                              {"NO_GCE_CHECK", "true"},          {"TPU_SKIP_MDS_QUERY", "1"}};
  Set(silent, environment);
  if (!has_network)
    Set({{"HF_HUB_OFFLINE", "1"}, {"AWS_EC2_METADATA_DISABLED", "true"}}, environment);
}

void MakeChanges(const std::vector<JobChange>& changes, Environment& environment) {
  nlohmann::json all = nlohmann::json::array();
  for (const JobChange& change : changes) {
    nlohmann::json arguments = nlohmann::json::object();
    nlohmann::json variables = nlohmann::json::object();
    for (const auto& [kind, name, value] : change.settings) {
      if (kind == Setting::kArgument) {
        arguments[name] = nlohmann::json::parse(value);
      } else {
        variables[name] = environment[name] = value;
      }
    }
    all.push_back({{"target", change.target},
                   {"arguments", arguments},
                   {"variables", variables},
                   {"code", change.code},
                   {"model_variable", change.model_variable},
                   {"model_type", change.model_type}});
  }
  environment["VRAMTRACE_FIT_CHANGES"] =
      all.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

void DescribeCard(const Card& card, Environment& environment) {
  environment["FAKE_GPU_NAME"] = card.name;
  environment["FAKE_GPU_BYTES"] = std::to_string(card.total_bytes);
  environment["FAKE_GPU_CONTEXT_BYTES"] = std::to_string(card.context_bytes);
  environment["FAKE_GPU_CAPABILITY"] = std::to_string(card.capability);
  environment["FAKE_GPU_SMS"] = std::to_string(card.multiprocessors);
}

fs::path UserCache() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  return cache != nullptr && *cache == '/' ? cache
                                           : fs::path(home != nullptr ? home : "/") / ".cache";
}

}  // namespace vramtrace::fit
