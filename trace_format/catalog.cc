#include "trace_format/catalog.h"

#include <algorithm>
#include <iterator>

namespace vramtrace {

bool Catalog::Add(proto::Batch& batch) {
  const auto take = [](auto* from, auto& to) {
    std::move(from->begin(), from->end(), std::back_inserter(to));
  };
  for (const proto::Origin& origin : batch.origins()) {
    if (origin.device() >= kMaxDevices || !proto::Layer_IsValid(origin.layer())) return false;
    origins_.push_back(origin);
  }
  take(batch.mutable_frames(), frames_);
  for (const proto::Stack& stack : batch.stacks()) {
    if (stack.frame() < 1 || stack.frame() > frames_.size() || !HasStack(stack.caller())) {
      return false;
    }
    stacks_.push_back({stack.frame(), stack.caller()});
  }
  take(batch.mutable_devices(), devices_);
  take(batch.mutable_components(), components_);
  take(batch.mutable_gaps(), gaps_);
  if (batch.has_process()) process_ = batch.process();
  if (batch.has_ending()) ending_ = batch.ending();
  return true;
}

std::vector<const proto::Frame*> Catalog::Frames(StackId id) const {
  std::vector<const proto::Frame*> frames;
  for (; id != 0; id = stacks_[id - 1].caller) {
    frames.push_back(&frames_[stacks_[id - 1].frame - 1]);
  }
  return frames;
}

std::optional<std::string_view> Catalog::Variable(std::string_view name) const {
  for (const proto::Variable& variable : process_.environment()) {
    if (variable.name() == name) return variable.value();
  }
  return std::nullopt;
}

const proto::Device* Catalog::FindDevice(int ordinal) const {
  const auto device =
      std::ranges::find(devices_, static_cast<uint32_t>(ordinal), &proto::Device::ordinal);
  return device == devices_.end() ? nullptr : &*device;
}

bool Catalog::HasGap(proto::Gap::What what) const {
  return std::ranges::find(gaps_, what, &proto::Gap::what) != gaps_.end();
}

}  // namespace vramtrace
