#include "tools/collect/slurm.h"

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
