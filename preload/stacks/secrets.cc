#include "preload/stacks/secrets.h"

#include <algorithm>
#include <array>

namespace vramtrace::preload {
namespace {

constexpr size_t kNone = std::string_view::npos;

// <cctype> follows the job's locale.
bool IsDigit(char c) { return c >= '0' && c <= '9'; }
char Lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }
bool IsLetter(char c) { return Lower(c) >= 'a' && Lower(c) <= 'z'; }

bool NamesASecret(std::string_view text) {
  constexpr std::array<std::string_view, 7> kNames = {"token", "key",  "secret",    "passw",
                                                      "pwd",   "auth", "credential"};
  return std::ranges::any_of(kNames, [text](std::string_view name) {
    return !std::ranges::search(text, name, {}, Lower).empty();
  });
}

bool HasRandomWord(std::string_view text) {
  size_t length = 0;
  bool has_digit = false;
  for (const char c : text) {
    const bool in_word = IsLetter(c) || IsDigit(c);
    length = in_word ? length + 1 : 0;
    has_digit = in_word && (has_digit || IsDigit(c));
    if (length >= (has_digit ? 16U : 20U)) return true;
  }
  return false;
}

bool LooksSecret(std::string_view text) {
  const size_t scheme = text.find("://");
  const size_t separator = text.find_first_of("=:");
  return HasRandomWord(text) || (scheme != kNone && text.find_first_of("@?", scheme) != kNone) ||
         (separator != kNone && NamesASecret(text.substr(0, separator)));
}

size_t ClosingQuote(std::string_view line, size_t opening) {
  size_t end = opening + 1;
  while (end < line.size() && line[end] != line[opening]) end += line[end] == '\\' ? 2 : 1;
  return std::min(end, line.size());
}

// Whether a literal that comes next is assigned to a secret's name: `token=`, `env["KEY"] = `.
bool AssignsASecret(std::string_view before) {
  const size_t operation = before.find_last_not_of(" bfr");  // The letters prefix literals.
  if (operation == kNone || (before[operation] != '=' && before[operation] != ':')) return false;
  const size_t start = before.find_last_of(",(", operation) + 1;
  return NamesASecret(before.substr(start, operation - start));
}

}  // namespace

std::string WithoutSecrets(std::string_view source_line) {
  std::string result;
  for (size_t at = 0; at < source_line.size(); ++at) {
    const char c = source_line[at];
    result += c;
    if (c != '"' && c != '\'' && c != '#') continue;
    const size_t end = c == '#' ? source_line.size() : ClosingQuote(source_line, at);
    const std::string_view text = source_line.substr(at + 1, end - at - 1);
    const bool hide = LooksSecret(text) || (c != '#' && AssignsASecret(source_line.substr(0, at)));
    result += hide ? "..." : text;
    result += source_line.substr(end, 1);
    at = end;
  }
  return result;
}

}  // namespace vramtrace::preload
