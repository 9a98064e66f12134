#include "tools/collect/address.h"

#include <re2/re2.h>

namespace vramtrace {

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

}  // namespace vramtrace
