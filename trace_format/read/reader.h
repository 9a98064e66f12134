#ifndef VRAMTRACE_TRACE_FORMAT_READ_READER_H_
#define VRAMTRACE_TRACE_FORMAT_READ_READER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "trace_format/event.h"
#include "trace_format/layout.h"
#include "trace_format/read/batch_decoder.h"
#include "trace_format/read/catalog.h"
#include "trace_format/read/input_file.h"

namespace vramtrace {

// Reads a trace as it stood when opened, even if it is still being written. Definitions are held in
// memory; events are read one part at a time.
class TraceReader {
 public:
  // A run of events, or a checkpoint of what was in force before `first_event`.
  struct Part {
    enum class Type : uint8_t { kEvents, kRows, kTail, kCheckpoint };
    Type type;
    uint64_t first_event;
    uint64_t event_count;
    uint64_t offset;
    uint64_t size;
    // Of a checkpoint's proto::Recurrences. Zero if it has none.
    uint64_t recurrences_offset = 0;
    uint64_t recurrences_size = 0;

    bool is_checkpoint() const { return type == Type::kCheckpoint; }
  };

  // Fails only if this is not a trace that we can read. See coverage() for lesser faults.
  static absl::StatusOr<std::unique_ptr<TraceReader>> Open(const std::string& path);
  // The same for a file that is already open, and is to be known as `path`.
  static absl::StatusOr<std::unique_ptr<TraceReader>> Open(const std::string& path, InputFile file);

  // The window: the newest parts, in order, with no event missing between them. If old events were
  // dropped, the first is a checkpoint.
  const std::vector<Part>& parts() const { return runs_.back(); }

  // The excerpts that were kept of what came before the window, and then the window itself.
  const std::vector<std::vector<Part>>& runs() const { return runs_; }
  size_t window() const { return runs_.size() - 1; }
  // The excerpt that has this event, else the window.
  size_t RunOf(uint64_t event) const;
  // Every checkpoint before the window, in order. Some have no events around them.
  const std::vector<Part>& early_checkpoints() const { return early_checkpoints_; }
  // Nothing unless the recorder dropped events.
  const std::optional<proto::Overview>& overview() const { return overview_; }

  // False if the part is damaged, which removes it and all later parts of its run.
  bool Read(size_t part, std::vector<Event>& events) { return Read(window(), part, events); }
  bool Read(size_t run, size_t part, std::vector<Event>& events);
  // False if it is damaged.
  bool ReadCheckpoint(const Part& checkpoint, std::vector<Event>& events);
  // Nothing if the checkpoint has none that are valid.
  std::optional<proto::Recurrences> ReadRecurrences(const Part& checkpoint) const;

  // Leaves out this event of the window and all later ones.
  void EndBefore(uint64_t event);

  const std::string& path() const { return path_; }
  const Catalog& catalog() const { return catalog_; }
  void AddSymbol(const proto::Symbol& symbol) { catalog_.AddSymbol(symbol); }
  const Header& header() const { return header_; }
  std::string_view tail() const { return tail_; }
  Coverage coverage() const { return coverage_; }
  uint64_t BeginOf(size_t run) const {
    return runs_[run].empty() ? 0 : runs_[run].front().first_event;
  }
  uint64_t begin_event() const { return BeginOf(window()); }
  uint64_t end_event() const;

  // Whether the writer ran on this host and its process no longer exists.
  bool WriterIsGone() const;

 private:
  TraceReader(std::string path, InputFile file);

  absl::Status Load();
  void IndexChunks();
  bool IndexChunk(std::string_view chunk, uint64_t offset);
  bool IndexRows(Part part, std::string_view rows);
  bool AddPart(const Part& part);
  void EndRun();

  std::string path_;
  InputFile file_;
  Header header_;
  std::string tail_;
  Catalog catalog_;
  std::vector<std::vector<Part>> runs_{1};
  std::vector<Part> early_checkpoints_;
  std::optional<proto::Overview> overview_;
  BatchDecoder decoder_;
  uint64_t cut_ = UINT64_MAX;
  Coverage coverage_ = Coverage::kUnfinished;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_READ_READER_H_
