#include "tools/diagnose/sites.h"

#include <optional>
#include <string>

namespace vramtrace {
namespace {

constexpr size_t kNone = std::string_view::npos;

bool Contains(std::string_view text, std::string_view part) { return text.find(part) != kNone; }
std::string_view FileName(std::string_view path) { return path.substr(path.rfind('/') + 1); }
std::string_view Folder(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }

// "torch/nn/linear.py", if the file is installed.
std::optional<std::string_view> InstalledPath(std::string_view path) {
  // The last holds the model code that Transformers downloads.
  for (const std::string_view root :
       {"/site-packages/", "/dist-packages/", "/modules/transformers_modules/"}) {
    if (const size_t at = path.rfind(root); at != kNone) return path.substr(at + root.size());
  }
  return std::nullopt;
}

// Inductor's cache can be anywhere, but its files are always ab/cab<49 more characters>.py.
bool IsInductorOutput(std::string_view path) {
  const std::string_view name = FileName(path);
  return name.size() == 55 && name.starts_with('c') && name.ends_with(".py") &&
         Folder(path).ends_with(std::string("/").append(name.substr(1, 2)).append("/"));
}

bool IsTypedByUser(std::string_view path) {
  return path.starts_with("<stdin") || path.starts_with("<python-input-") ||
         path.starts_with("<ipython-input-");
}

// Relative to the folder of the outermost user's file, which is usually the script.
Place PlaceOf(const proto::Frame& frame, std::string_view project) {
  std::string_view path = frame.file();
  if (const auto installed = InstalledPath(path)) {
    path = *installed;
  } else if (path.starts_with(project)) {
    path.remove_prefix(project.size());
  }
  return {frame, std::string(path)};
}

}  // namespace

CodeKind KindOfCode(std::string_view path) {
  if (const auto installed = InstalledPath(path)) {
    return installed->starts_with("torch/") ? CodeKind::kFramework : CodeKind::kPackage;
  }
  if (path.starts_with("<frozen ") || Contains(path, "/lib/python3.") ||
      Contains(path, "/lib64/python3.")) {
    return CodeKind::kStandardLibrary;
  }
  const bool is_launcher = Folder(path).ends_with("/bin/") && !Contains(FileName(path), ".");
  if ((path.starts_with('<') && !IsTypedByUser(path)) || is_launcher || IsInductorOutput(path) ||
      Contains(path, "/torchinductor_")) {
    return CodeKind::kGenerated;
  }
  return CodeKind::kUser;
}

CodeKind Sites::KindOf(const proto::Frame& frame) {
  auto [entry, is_new] = kinds_.try_emplace(&frame);
  if (is_new)
    entry->second = frame.native_offset() != 0 ? CodeKind::kUser : KindOfCode(frame.file());
  return entry->second;
}

Sites::Choice Sites::Choose(const std::vector<const proto::Frame*>& frames) {
  Choice choice;
  for (const proto::Frame* frame : frames) {
    const CodeKind kind = KindOf(*frame);
    if (kind == CodeKind::kPackage && choice.package == nullptr) choice.package = frame;
    if (kind == CodeKind::kUser) {
      choice.user = frame;
      return choice;
    }
  }
  if (frames.empty()) return choice;
  // `python -c` runs the user's own text under the name that generated code has too.
  choice.user = frames.back()->file() == "<string>" ? frames.back() : frames.front();
  if (choice.package == choice.user) choice.package = nullptr;
  return choice;
}

Site Sites::Describe(StackId stack) {
  const std::vector<const proto::Frame*> frames = catalog_.Frames(stack);
  Site site;
  std::vector<const proto::Frame*> users;
  for (const proto::Frame* frame : frames) {
    site.stack.push_back(*frame);
    if (KindOf(*frame) == CodeKind::kUser) users.push_back(frame);
  }
  const std::string_view project = users.empty() ? "" : Folder(users.back()->file());
  if (users.size() > 1) site.caller = PlaceOf(*users[1], project);
  const Choice choice = Choose(frames);
  if (choice.user != nullptr) site.user = PlaceOf(*choice.user, project);
  if (choice.package != nullptr) site.package = PlaceOf(*choice.package, project);
  return site;
}

size_t Sites::GroupOf(StackId stack) {
  auto [entry, is_new] = group_of_stack_.try_emplace(stack);
  if (is_new) {
    const auto line = [](const proto::Frame* frame) {
      return frame == nullptr ? Line() : Line(frame->file(), frame->line(), frame->native_offset());
    };
    const Choice choice = Choose(catalog_.Frames(stack));
    entry->second = groups_.try_emplace({line(choice.user), line(choice.package)}, groups_.size())
                        .first->second;
  }
  return entry->second;
}

}  // namespace vramtrace
