#include "tools/collect/address.h"

#include <re2/re2.h>

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace vramtrace {

namespace {

std::set<std::string> LinesOf(std::vector<std::string> command, Timeout timeout) {
  return absl::StrSplit(OutputOf(std::move(command), timeout), '\n', absl::SkipWhitespace());
}

}  // namespace

std::optional<Address> ParseAddress(const std::string& text) {
  static const RE2 rclone(R"((?s)rclone:(.+:.*))", RE2::Latin1);
  static const RE2 slurm(R"((?s)slurm:([^:/]+):(.*))", RE2::Latin1);
  static const RE2 bracketed(R"((?s)([^:/]*@)?\[([^\]]+)\]:(.*))", RE2::Latin1);
  static const RE2 host(R"((?s)([^:/]+):(.*))", RE2::Latin1);
  using Kind = Address::Kind;
  std::string user;
  std::string place;
  std::string path;
  if (RE2::FullMatch(text, rclone, &path)) return Address{Kind::kRclone, "", path};
  if (RE2::FullMatch(text, slurm, &place, &path)) return Address{Kind::kSlurmJob, place, path};
  if (RE2::FullMatch(text, bracketed, &user, &place, &path))
    return Address{Kind::kHost, user + place, path};
  // s3://bucket is no host either.
  if (RE2::FullMatch(text, host, &place, &path) && place != "rclone" && place != "slurm" &&
      !path.starts_with("//")) {
    return Address{Kind::kHost, place, path};
  }
  return std::nullopt;
}

std::set<std::string> NodesOfSlurmJob(const std::string& job, Timeout timeout) {
  // The controller forgets a job minutes after its end, and accounting is optional.
  const std::vector<std::vector<std::string>> questions = {
      {"squeue", "--noheader", "--states=all", "--format=%N", "--jobs=" + job},
      {"sacct", "--noheader", "--parsable2", "--allocations", "--duplicates", "--format=NodeList",
       "--jobs=" + job}};
  std::set<std::string> ranges;
  std::string complaints;
  for (const std::vector<std::string>& query : questions) {
    try {
      ranges.merge(LinesOf(query, timeout));
    } catch (const ChildFailure& failure) {
      absl::StrAppend(&complaints, "; ", failure.what());
    }
  }
  ranges.erase("None assigned");
  if (ranges.empty()) throw std::runtime_error("Slurm knows no node of this job" + complaints);
  return LinesOf({"scontrol", "show", "hostnames", absl::StrJoin(ranges, ",")}, timeout);
}

}  // namespace vramtrace
