#ifndef VRAMTRACE_TOOLS_IMPORT_LOG_JSON_TEXT_H_
#define VRAMTRACE_TOOLS_IMPORT_LOG_JSON_TEXT_H_

#include <string>
#include <string_view>

namespace vramtrace::logs {

// Takes the text out of a notebook or a JSON log, leaving out code and pictures. A JSON parser
// would not do: the input may be an excerpt, or hold one string of a gigabyte.
class JsonText {
 public:
  // Whether the line that starts so is JSON. Call it once for each line.
  bool Begins(std::string_view line);

  // Appends the text in the line's next piece to `out`.
  void Read(std::string_view piece, std::string& out);
  void EndLine(std::string& out);

 private:
  void ReadOutsideString(char c, std::string& out);
  void ReadEscape(char c);
  void Emit(std::string& out);

  bool in_string_ = false;
  bool string_has_ended_ = false;
  std::string string_;  // Held back until it is known to be no key.
  std::string escape_;
  std::string key_;
  bool in_hidden_list_ = false;
};

}  // namespace vramtrace::logs

#endif  // VRAMTRACE_TOOLS_IMPORT_LOG_JSON_TEXT_H_
