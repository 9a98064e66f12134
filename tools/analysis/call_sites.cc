#include "tools/analysis/call_sites.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "tools/analysis/libraries.h"

namespace vramtrace {
namespace {

constexpr size_t kNone = std::string_view::npos;

bool Contains(std::string_view text, std::string_view part) { return text.find(part) != kNone; }
std::string_view FileName(std::string_view path) { return path.substr(path.rfind('/') + 1); }
std::string_view Folder(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }

// Inductor's cache can be anywhere, but its files are always ab/cab<49 more characters>.py.
bool IsInductorOutput(std::string_view path) {
  const std::string_view name = FileName(path);
  return name.size() == 55 && name.starts_with('c') && name.ends_with(".py") &&
         Folder(path).ends_with(std::string("/").append(name.substr(1, 2)).append("/"));
}

// TensorFlow's AutoGraph runs a rewritten copy of each tf.function.
bool IsAutographOutput(std::string_view path) {
  return FileName(path).starts_with("__autograph_generated_file");
}

bool IsTypedByUser(std::string_view path) {
  return path.starts_with("<stdin") || path.starts_with("<python-input-") ||
         path.starts_with("<ipython-input-");
}

// A static runtime lies in the user's own module, and only its functions' names give it away.
bool IsInStaticRuntime(const proto::Symbol& symbol) {
  const std::string_view function = symbol.function();
  return function.starts_with("__cudart") || function.starts_with("libcudart_static") ||
         function.starts_with("cudaError cuda") ||
         (function.starts_with("cuda") && !Contains(function, "(") && symbol.line() == 0);
}

// The folder of the outermost of the user's frames, which is usually in the script.
std::string_view ProjectOf(const std::vector<const proto::Frame*>& users) {
  return users.empty() ? "" : Folder(users.back()->file());
}

}  // namespace

CodeKind KindOfCode(std::string_view path) {
  if (const auto installed = InstalledPath(path)) {
    const bool is_framework = std::ranges::any_of(
        std::array{"torch/", "tensorflow/", "jax/", "cupy/", "rmm/", "cuda/", "numba_cuda/"},
        [&](const char* folder) { return installed->starts_with(folder); });
    return is_framework ? CodeKind::kFramework : CodeKind::kPackage;
  }
  if (path.starts_with("<frozen ") || Contains(path, "/lib/python3.") ||
      Contains(path, "/lib64/python3.")) {
    return CodeKind::kStandardLibrary;
  }
  const bool is_launcher = Folder(path).ends_with("/bin/") && !Contains(FileName(path), ".");
  if ((path.starts_with('<') && !IsTypedByUser(path)) || is_launcher || IsInductorOutput(path) ||
      Contains(path, "/torchinductor_") || IsAutographOutput(path)) {
    return CodeKind::kGenerated;
  }
  return CodeKind::kUser;
}

std::string_view FunctionOf(const proto::Frame& frame) {
  const std::string_view function = frame.function();
  return function.substr(function.rfind('.') + 1);
}

std::string LineOf(const ResolvedFrame& place) {
  const uint32_t line = place.frame.native_offset() != 0 ? place.symbol.line() : place.frame.line();
  return line == 0 ? place.short_path : absl::StrCat(place.short_path, ":", line);
}

std::string LineOf(const CallSite& site) { return site.user ? LineOf(*site.user) : "the unknown line"; }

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
