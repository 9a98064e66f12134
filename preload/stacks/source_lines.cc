#include "preload/stacks/source_lines.h"

#include <algorithm>

#include "preload/core/read_file.h"
#include "preload/core/services.h"
#include "preload/stacks/installed_files.h"
#include "trace_format/secrets.h"

namespace vramtrace::preload {
namespace {

constexpr size_t kMaxCachedBytes = size_t{4} << 20;
constexpr size_t kBytesPerEntry = 256;  // Of the map and the heap; generated code has no text.
constexpr size_t kMaxLineLength = 200;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n\f";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

}  // namespace

SourceFile::SourceFile(std::string_view source, uint32_t installed_at)
    : installed_at_(installed_at) {
  if (source.starts_with(kByteOrderMark)) source.remove_prefix(kByteOrderMark.size());
  text_ = HideSecretsInPython(source);
  line_starts_.push_back(0);
  for (size_t i = 0; i < text_.size(); ++i) {
    if (text_[i] == '\n' || (text_[i] == '\r' && text_[i + 1] != '\n')) {
      line_starts_.push_back(i + 1);
    }
  }
  line_starts_.push_back(text_.size());
}

std::shared_ptr<const SourceFile> SourceFile::Read(const std::string& path) {
  return std::make_shared<const SourceFile>(ReadFile(path, kMaxCachedBytes), InstalledAt(path));
}

std::string SourceFile::Line(uint32_t number) const {
  if (number == 0 || number >= line_starts_.size()) return {};
  const size_t start = line_starts_[number - 1];
  const std::string_view line = std::string_view(text_).substr(start, line_starts_[number] - start);
  return std::string(Trim(line).substr(0, kMaxLineLength));
}

std::shared_ptr<const SourceFile> SourceCache::Find(const std::string& path, SourceFiles& at_hand) {
  if (const auto cached = files_.find(path); cached != files_.end()) return cached->second;
  const Cell* cell = services::FindCell(path);
  auto file = cell != nullptr ? std::make_shared<const SourceFile>(cell->text) : at_hand[path];
  if (file == nullptr) return nullptr;
  if (bytes_ > kMaxCachedBytes) {
    files_.clear();
    bytes_ = 0;
  }
  bytes_ += kBytesPerEntry + path.size() + file->bytes();
  return files_[path] = std::move(file);
}

}  // namespace vramtrace::preload
