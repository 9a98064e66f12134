#include "tools/analysis/call_sites.h"

#include <memory>

#include "tools/analysis/libraries.h"

namespace vramtrace {
namespace {

// A static runtime lies in the user's own module, and only its functions' names give it away.
bool IsInStaticRuntime(const proto::Symbol& symbol) {
  const std::string_view function = symbol.function();
  return function.starts_with("__cudart") || function.starts_with("libcudart_static") ||
         function.starts_with("cudaError cuda") ||
         (function.starts_with("cuda") && !ContainsAny(function, {"("}) && symbol.line() == 0);
}

// The folder of the outermost of the user's frames, which is usually in the script.
std::string_view ProjectOf(const std::vector<const proto::Frame*>& users) {
  return users.empty() ? "" : Folder(users.back()->file());
}

}  // namespace

CodeKind SiteResolver::KindOf(const proto::Frame& frame) {
  auto [entry, is_new] = kinds_.try_emplace(&frame);
  if (!is_new) return entry->second;
  if (frame.native_offset() == 0) return entry->second = KindOfCode(frame.file());
  const proto::Symbol* symbol = catalog_.SymbolOf(frame);
  const bool is_users =
      !IsKnownModule(frame.file()) && (symbol == nullptr || !IsInStaticRuntime(*symbol));
  return entry->second = is_users ? CodeKind::kUser : CodeKind::kFramework;
}

// Python's frames if there are any, else the machine's.
std::vector<const proto::Frame*> SiteResolver::CodeOf(StackId stack) const {
  const StackId python = catalog_.PythonPart(stack);
  std::vector<const proto::Frame*> frames = catalog_.Frames(python != 0 ? python : stack);
  std::erase_if(frames, [](const proto::Frame* frame) { return !frame->operation().empty(); });
  return frames;
}

SiteResolver::Choice SiteResolver::Choose(StackId stack) {
  Choice choice;
  const StackId python = catalog_.PythonPart(stack);
  for (StackId each = stack; each != python; each = catalog_.CallerOf(each)) {
    const proto::Frame& frame = catalog_.InnermostOf(each);
    if (!frame.operation().empty()) choice.operation = &frame;
  }
  // This stops at the user's line, so the depth beyond it costs nothing.
  for (StackId each = python != 0 ? python : stack; each != 0; each = catalog_.CallerOf(each)) {
    const proto::Frame& frame = catalog_.InnermostOf(each);
    if (!frame.operation().empty()) continue;
    const CodeKind kind = KindOf(frame);
    if (kind == CodeKind::kPackage && choice.package == nullptr) choice.package = &frame;
    if (kind == CodeKind::kUser) {
      choice.user = &frame;
      return choice;
    }
  }
  const std::vector<const proto::Frame*> frames = CodeOf(stack);
  if (frames.empty()) return choice;
  // `python -c` runs the user's own text under the name that generated code has too.
  choice.user = frames.back()->file() == "<string>" ? frames.back() : frames.front();
  if (choice.package == choice.user) choice.package = nullptr;
  return choice;
}

ResolvedFrame SiteResolver::PlaceOf(const proto::Frame& frame, std::string_view project) const {
  ResolvedFrame place{.frame = frame};
  std::string_view path = frame.file();
  if (const proto::Symbol* symbol = catalog_.SymbolOf(frame)) place.symbol = *symbol;
  if (place.symbol.line() != 0) {
    path = FileName(place.symbol.file());
  } else if (const auto installed = InstalledPath(path)) {
    path = *installed;
  } else if (path.starts_with(project)) {
    path.remove_prefix(project.size());
  }
  place.short_path = path;
  return place;
}

std::vector<const proto::Frame*> SiteResolver::UsersFrames(StackId stack) {
  std::vector<const proto::Frame*> users = CodeOf(stack);
  std::erase_if(users,
                [this](const proto::Frame* frame) { return KindOf(*frame) != CodeKind::kUser; });
  return users;
}

std::optional<ResolvedFrame> SiteResolver::UserLineOf(StackId stack) {
  const proto::Frame* frame = UserFrameOf(stack);
  if (frame == nullptr) return std::nullopt;
  return PlaceOf(*frame, ProjectOf(UsersFrames(stack)));
}

CallSite SiteResolver::DescribeOwn(StackId stack) {
  const std::vector<const proto::Frame*> users = UsersFrames(stack);
  const std::string_view project = ProjectOf(users);
  CallSite site;
  site.id = stack;
  for (const proto::Frame* frame : catalog_.Frames(stack))
    site.stack.push_back(PlaceOf(*frame, project));
  if (users.size() > 1) site.caller = PlaceOf(*users[1], project);
  const Choice choice = Choose(stack);
  if (choice.user != nullptr) site.user = PlaceOf(*choice.user, project);
  if (choice.package != nullptr) site.package = PlaceOf(*choice.package, project);
  if (choice.operation != nullptr) site.operation = *choice.operation;
  return site;
}

StackId SiteResolver::ForwardOf(const proto::Frame* operation) const {
  return operation != nullptr && catalog_.HasStack(operation->forward()) ? operation->forward() : 0;
}

CallSite SiteResolver::Describe(StackId stack) {
  CallSite site = DescribeOwn(stack);
  if (const StackId forward = ForwardOf(site.operation ? &*site.operation : nullptr)) {
    site.forward = std::make_shared<CallSite>(DescribeOwn(forward));
  }
  return site;
}

size_t SiteResolver::GroupOfOwn(StackId stack, size_t forward_group) {
  const auto line = [](const proto::Frame* frame) {
    return frame == nullptr ? Line() : Line(frame->file(), frame->line(), frame->native_offset());
  };
  const Choice choice = Choose(stack);
  const std::string_view operation =
      choice.operation == nullptr ? std::string_view() : choice.operation->operation();
  return groups_
      .try_emplace({line(choice.user), line(choice.package), operation, forward_group},
                   groups_.size())
      .first->second;
}

size_t SiteResolver::GroupOf(StackId stack) {
  auto [entry, is_new] = group_of_stack_.try_emplace(stack);
  if (is_new) {
    const StackId forward = ForwardOf(Choose(stack).operation);
    entry->second = GroupOfOwn(stack, forward == 0 ? SIZE_MAX : GroupOfOwn(forward, SIZE_MAX));
  }
  return entry->second;
}

}  // namespace vramtrace
