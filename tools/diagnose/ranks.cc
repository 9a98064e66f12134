#include "tools/diagnose/ranks.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tools/analysis/rank_env.h"
#include "tools/model/exit_status.h"
#include "trace_format/write/row_encoder.h"

namespace vramtrace {
namespace {

// A damaged trace must not make us list billions of missing ranks.
constexpr int kLargestWorld = 1 << 20;

// One process for each rank.
using RankMap = std::map<int, const Diagnosis*>;

// Live at its peak or, with the request, at its failure.
uint64_t Demand(const Diagnosis& process) {
  if (!process.failure) return process.main_device ? process.main_device->peaks.live.bytes : 0;
  const FailureState& state = process.failure->state;
  const uint64_t live = state.device.reserved != 0 ? state.device.live : state.device.driver;
  return live + std::min(state.request, UINT64_MAX - live);
}

// A rank's helpers inherit its number. It is the one that ran out, else the one that held most.
RankMap ProcessesByRank(std::span<const Diagnosis> processes) {
  const Diagnosis& lead = processes.front();
  const auto weight = [&lead](const Diagnosis& each) {
    return std::tuple(&each == &lead, SeverityOf(each) == Severity::kOutOfMemory, Demand(each));
  };
  RankMap by_rank;
  for (const Diagnosis& each : processes) {
    if (!each.rank || each.restart != lead.restart || !MayBeOneJob(each.process, lead.process))
      continue;
    const Diagnosis*& member = by_rank[*each.rank];
    if (member == nullptr || weight(each) > weight(*member)) member = &each;
  }
  return by_rank;
}

template <typename Figure>
uint64_t Median(const std::vector<const Diagnosis*>& peers, Figure figure) {
  std::vector<uint64_t> values(peers.size());
  std::ranges::transform(peers, values.begin(),
                         [&](const Diagnosis* peer) { return figure(*peer); });
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

uint64_t BytesAt(const Diagnosis& process, const CallSite& site) {
  // Ranks may have the script in different folders.
  const auto key = [](const CallSite& each) {
    using Key = std::tuple<uint32_t, uint64_t, std::string_view>;
    const auto& line = each.user;
    return line ? Key(line->frame.line(), line->frame.native_offset(), line->short_path) : Key();
  };
  const auto found =
      std::ranges::find(process.user_lines, key(site),
                        [&key](const AllocationGroup& each) { return key(each.site); });
  return found == process.user_lines.end() ? 0 : found->bytes;
}

std::optional<Ranks::Difference> DifferenceOf(const Diagnosis& lead, const RankMap& by_rank) {
  std::vector<const Diagnosis*> peers;
  for (const auto& [rank, member] : by_rank) {
    if (!member->failure && member->main_device) peers.push_back(member);
  }
  if (!lead.failure || peers.empty()) return std::nullopt;
  Ranks::Difference difference{.bytes = Demand(lead), .usual_bytes = Median(peers, Demand)};
  const uint64_t excess = SaturatingSub(difference.bytes, difference.usual_bytes);
  if (excess <= difference.bytes / 20) return difference;
  uint64_t largest = 0;
  for (const AllocationGroup& share : lead.user_lines) {
    const uint64_t usual =
        Median(peers, [&share](const Diagnosis& peer) { return BytesAt(peer, share.site); });
    if (SaturatingSub(share.bytes, usual) <= largest) continue;
    largest = share.bytes - usual;
    difference.line = share;
    difference.usual_line_bytes = usual;
  }
  return difference;
}

uint64_t HeldOf(const DeviceSummary& device) {
  return std::max(device.driver.bytes, device.latest ? device.latest->own.value_or(0) : 0);
}

// A GPU belongs to the rank that is numbered as it is, else to the one that holds most of it.
std::vector<Ranks::ForeignRank> ForeignRanksOf(const RankMap& by_rank) {
  std::map<std::tuple<std::string_view, std::string_view>, std::vector<Ranks::ForeignRank>> users;
  for (const auto& [rank, member] : by_rank) {
    for (const DeviceSummary& device : member->devices) {
      if (device.uuid.empty() || HeldOf(device) == 0) continue;
      users[{member->process.host(), device.uuid}].push_back(
          {rank, member->process.host(), device.ordinal, rank, HeldOf(device), device.first_line});
    }
  }
  std::vector<Ranks::ForeignRank> foreign_ranks;
  for (const auto& [gpu, sharers] : users) {
    const int owner =
        std::ranges::max(sharers, {}, [&by_rank](const Ranks::ForeignRank& each) {
          return std::pair(LocalRankOf(by_rank.at(each.rank)->process) == each.device, each.bytes);
        }).rank;
    for (const Ranks::ForeignRank& sharer : sharers) {
      if (sharer.rank != owner) foreign_ranks.emplace_back(sharer).owner = owner;
    }
  }
  return foreign_ranks;
}

}  // namespace

void CountRestarts(std::span<Diagnosis> processes) {
  std::map<std::pair<int, std::string_view>, std::vector<Diagnosis*>> lives;
  for (Diagnosis& each : processes) {
    if (each.rank) lives[{*each.rank, each.process.program()}].push_back(&each);
  }
  for (auto& [rank, runs] : lives) {
    std::ranges::stable_sort(runs, {},
                             [](const Diagnosis* run) { return run->process.start_unix_us(); });
    const Diagnosis* earlier = nullptr;
    for (Diagnosis* run : runs) {
      run->restart = RestartsBefore(run->process);
      const bool follows = earlier != nullptr && MayBeOneJob(earlier->process, run->process);
      // Until it is seen to be gone, a rank may only be idle while a helper of its own starts.
      const bool is_again =
          follows && earlier->ending && TimeOfEnd(*earlier) <= run->process.start_unix_us();
      if (follows) run->restart = std::max(run->restart, earlier->restart + (is_again ? 1 : 0));
      if (!follows || run->restart != earlier->restart) earlier = run;
    }
  }
}

std::optional<Ranks> CompareRanks(std::span<const Diagnosis> processes) {
  const Diagnosis& lead = processes.front();
  const RankMap by_rank = ProcessesByRank(processes);
  const int world = std::min(WorldSizeOf(lead.process).value_or(0), kLargestWorld);
  if (!lead.rank || by_rank.size() < 2) return std::nullopt;

  Ranks ranks{.count = std::max(world, static_cast<int>(by_rank.size())),
              .difference = DifferenceOf(lead, by_rank),
              .foreign_ranks = ForeignRanksOf(by_rank)};
  for (const Diagnosis& each : processes) {
    if (MayBeOneJob(each.process, lead.process))
      ranks.restarts = std::max(ranks.restarts, each.restart);
  }
  for (int rank = 0; rank < world; ++rank) {
    if (!by_rank.contains(rank)) ranks.untraced.push_back(rank);
  }
  std::set<std::string_view> hosts;
  const bool lead_died =
      SeverityOf(lead) != Severity::kNone && SeverityOf(lead) != Severity::kSurvivedFailure;
  for (const auto& [rank, member] : by_rank) {
    hosts.insert(member->process.host());
    if (member == &lead) continue;
    const bool ended_well =
        member->ending && member->ending->has_exit_code() && !EndedBadly(*member);
    const bool is_dated = member->ending && member->ending->unix_us() != 0;
    if (SeverityOf(*member) <= Severity::kMaybeFatalFailure) {
      ranks.also_ran_out.push_back(rank);
    } else if (lead_died && !ended_well && member->coverage != Coverage::kStillRunning &&
               (!is_dated || TimeOfEnd(*member) >= TimeOfFailure(lead))) {
      ranks.secondary_failures.push_back(rank);
    }
  }
  ranks.hosts = hosts.size();
  return ranks;
}

void RecognizeRanks(std::span<Diagnosis> processes) {
  absl::flat_hash_map<std::pair<std::string_view, uint32_t>, const Diagnosis*> by_listed_pid;
  for (const Diagnosis& each : processes) {
    if (each.listed_pid) by_listed_pid[{each.process.host(), *each.listed_pid}] = &each;
  }
  for (Diagnosis& diagnosis : processes) {
    const auto recognize = [&](DeviceUsage& sample) {
      for (OtherProcess& other_process : sample.listed) {
        const auto found = by_listed_pid.find(
            std::pair<std::string_view, uint32_t>(diagnosis.process.host(), other_process.pid));
        if (found == by_listed_pid.end()) continue;
        const Diagnosis& other = *found->second;
        if (!AreOneJob(diagnosis.process, other.process)) continue;
        other_process = {other.process.pid(), other.process.program(), other_process.bytes, true,
                         other.rank};
      }
    };
    if (!diagnosis.failure) continue;
    FailureState& state = diagnosis.failure->state;
    recognize(state.usage);
    if (state.pool_init) recognize(state.pool_init->usage);
  }
}

}  // namespace vramtrace
