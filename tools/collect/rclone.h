#ifndef VRAMTRACE_TOOLS_COLLECT_RCLONE_H_
#define VRAMTRACE_TOOLS_COLLECT_RCLONE_H_

#include <filesystem>
#include <string>
#include <vector>

#include "tools/collect/child.h"
#include "tools/collect/trace_source.h"

// All that we ask of rclone. `remote` is a path as rclone takes it, such as s3:bucket/folder.
namespace vramtrace::rclone {

struct Object {
  std::string path;
  std::string name;
  std::string time_and_size;
};

// The traces in a folder, or the one that `remote` names.
std::vector<Object> List(const std::string& remote, Timeout timeout);

class Trace : public RemoteTrace {
 public:
  Trace(Object object, Timeout timeout) : object_(std::move(object)), timeout_(timeout) {}

  void Stream(Part part, uint64_t offset, uint64_t size, const Sink& sink) override;
  std::string Identity() const override { return object_.time_and_size; }
  bool IsHeldOpen() const override { return false; }

 private:
  Object object_;
  Timeout timeout_;
};

void MakeFolder(const std::string& remote, Timeout timeout);
// Follows links, and removes nothing. Gives up when no byte has gone for as long as `timeout`.
void CopyFolder(const std::filesystem::path& folder, const std::string& remote, Timeout timeout);

}  // namespace vramtrace::rclone

#endif  // VRAMTRACE_TOOLS_COLLECT_RCLONE_H_
