#include "tools/import/log/json_text.h"

#include <utf8.h>

#include <charconv>
#include <cstdint>

namespace vramtrace::logs {
namespace {

constexpr size_t kLongestKey = 256;

bool IsHidden(std::string_view key) {
  return key == "source" || key == "stream" || key == "time" || key == "output_type" ||
         key == "name" || key.starts_with("image/");
}

}  // namespace

bool JsonText::Begins(std::string_view line) {
  const size_t start = line.find_first_not_of("{[ \t");
  if (start == std::string_view::npos) return false;
  const bool is_json = line[start] == '"';
  if (!is_json) *this = {};
  return is_json;
}

void JsonText::Read(std::string_view piece, std::string& out) {
  for (const char c : piece) {
    if (!in_string_) {
      ReadOutsideString(c, out);
    } else if (!escape_.empty() || c == '\\') {
      ReadEscape(c);
    } else if (c == '"') {
      in_string_ = false;
      string_has_ended_ = true;
    } else {
      string_ += c;
    }
  }
  if (in_string_ && string_.size() > kLongestKey) {
    if (!IsHidden(key_)) out.append(string_, 0, string_.size() - 1);
    string_.erase(0, string_.size() - 1);
  }
}

void JsonText::EndLine(std::string& out) {
  if (in_string_ || string_has_ended_) Emit(out);
  in_string_ = false;
  escape_.clear();
}

void JsonText::ReadOutsideString(char c, std::string& out) {
  if (string_has_ended_ && c == ':' && string_.size() <= kLongestKey) {
    key_ = std::move(string_);
    string_.clear();
    string_has_ended_ = false;
    return;
  }
  if (string_has_ended_ && c != ' ') Emit(out);
  if (c == '"') {
    in_string_ = true;
  } else if (c == '[' || c == ']') {
    in_hidden_list_ = c == '[' && IsHidden(key_);
    key_ = in_hidden_list_ ? key_ : "";
  } else if (std::string_view("{},").find(c) == std::string_view::npos) {
    out += c;  // The line may be no JSON after all.
  }
}

void JsonText::ReadEscape(char c) {
  constexpr size_t kUnicodeLength = sizeof "\\u0000" - 1;
  escape_ += c;
  if (escape_.size() == 1 || (escape_[1] == 'u' && escape_.size() < kUnicodeLength)) return;
  if (escape_[1] == 'u') {
    uint16_t unit = 0;
    std::from_chars(&escape_[2], escape_.data() + escape_.size(), unit, 16);
    utf8::unchecked::append(unit, std::back_inserter(string_));
  } else {
    string_ += c == 'n' || c == 'r' ? '\n' : c == 't' || c == 'b' ? ' ' : c;
  }
  escape_.clear();
}

void JsonText::Emit(std::string& out) {
  if (!IsHidden(key_)) {
    out += string_;
    // A notebook keeps an exception's name and message apart.
    if (!string_.ends_with('\n')) out += key_ == "ename" ? ":\n" : "\n";
  }
  if (!in_hidden_list_) key_.clear();
  string_.clear();
  string_has_ended_ = false;
}

}  // namespace vramtrace::logs
