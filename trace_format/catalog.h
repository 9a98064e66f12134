#ifndef VRAMTRACE_TRACE_FORMAT_CATALOG_H_
#define VRAMTRACE_TRACE_FORMAT_CATALOG_H_

#include <optional>
#include <string_view>
#include <vector>

#include "trace_format/event.h"

namespace vramtrace {

// Every definition in a trace.
class Catalog {
 public:
  // Takes the batch's definitions. False if one of them is invalid.
  bool Add(proto::Batch& batch);

  bool HasOrigin(OriginId id) const { return id >= 1 && id <= origins_.size(); }
  bool HasStack(StackId id) const { return id <= stacks_.size(); }

  const proto::Origin& origin(OriginId id) const { return origins_[id - 1]; }
  // Innermost first.
  std::vector<const proto::Frame*> Frames(StackId id) const;

  const proto::Process& process() const { return process_; }
  std::optional<std::string_view> Variable(std::string_view name) const;
  const proto::Device* FindDevice(int ordinal) const;
  const std::vector<proto::Component>& components() const { return components_; }
  const std::vector<proto::Gap>& gaps() const { return gaps_; }
  bool HasGap(proto::Gap::What what) const;
  const std::optional<proto::Ending>& ending() const { return ending_; }

 private:
  struct Stack {
    FrameId frame;
    StackId caller;
  };

  std::vector<proto::Origin> origins_;
  std::vector<proto::Frame> frames_;
  std::vector<Stack> stacks_;
  proto::Process process_;
  std::vector<proto::Device> devices_;
  std::vector<proto::Component> components_;
  std::vector<proto::Gap> gaps_;
  std::optional<proto::Ending> ending_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_CATALOG_H_
