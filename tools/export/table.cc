#include "tools/export/table.h"

#include <array>
#include <charconv>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "tools/analysis/call_sites.h"
#include "tools/analysis/ledger_cursor.h"
#include "tools/analysis/rank_env.h"
#include "tools/export/buffer.h"
#include "tools/render/format.h"
#include "tools/render/locations.h"

namespace vramtrace::exports {
namespace {

using absl::StrCat;

// Columns are only ever added. Any other change raises this.
constexpr int kTableVersion = 1;

// Row puts its cells in this order.
constexpr std::array kColumns = {
    "vramtrace", "host",      "pid",        "rank",           "start_unix_us", "event",
    "time_us",   "kind",      "device",     "layer",          "api",           "memory",
    "stream",    "thread",    "address",    "bytes",          "file",          "line",
    "function",  "operation", "live_bytes", "reserved_bytes", "driver_bytes"};

constexpr size_t kMostDigits = 20;

// A spreadsheet runs a cell that starts as a formula does, quoted or not.
std::string CsvText(const std::string& printable) {
  const size_t start = printable.find_first_not_of(' ');
  const bool is_formula = start != std::string::npos &&
                          std::string_view("=+-@").find(printable[start]) != std::string_view::npos;
  if (!is_formula && printable.find_first_of("\",;") == std::string::npos) return printable;
  return StrCat(is_formula ? "\"'" : "\"", absl::StrReplaceAll(printable, {{"\"", "\"\""}}), "\"");
}

// Most of a row repeats, so it is pieced together from runs of cells that are worded once. Each run
// ends with the label of the number that follows it.
class Table {
 public:
  Table(const Catalog& catalog, Dialect dialect, const ByteSink& sink)
      : catalog_(catalog),
        is_csv_(dialect == Dialect::kCsv),
        out_(sink),
        sites_(catalog),
        site_of_stack_(catalog.stack_count()) {
    const proto::Process& process = catalog.process();
    const std::optional<int> rank = RankOf(catalog.process());
    process_ = StrCat(is_csv_ ? "" : std::string(kJsonLinesOpening), kTableVersion,
                      Text("host", process.host()), UnlessZero("pid", process.pid()),
                      rank ? StrCat(Label("rank"), *rank) : Null("rank"));
    absl::StrAppend(&process_, UnlessZero("start_unix_us", process.start_unix_us()),
                    Label("event"));
    for (int kind = 0; kind < proto::Kind_ARRAYSIZE; ++kind) {
      kinds_[kind] = Text("kind", absl::AsciiStrToLower(proto::Kind_Name(kind)));
    }
    for (OriginId id = 1; catalog.HasOrigin(id); ++id)
      origins_.push_back(OriginCells(catalog.origin(id)));
  }

  void Heading() {
    if (is_csv_) out_.Append(absl::StrJoin(kColumns, ",") + "\n");
  }

  // `stats` are the device's after the event, or null where they are not known.
  void Row(const Event& event, StackId stack, const MemoryStats* stats) {
    const std::string& kind = kinds_[event.kind];
    const std::string& origin = origins_[event.origin - 1];
    const std::string& site = event.kind == proto::MARK ? PhaseCells(event.size) : SiteCells(stack);
    const std::string& last = stats != nullptr ? LastCells(*stats) : no_figures_;
    char* at = out_.Room(process_.size() + time_label_.size() + kind.size() + origin.size() +
                         bytes_label_.size() + site.size() + last.size() + 5 * kMostDigits);
    at = PutNumber(Buffer::Put(at, process_), event.index);
    at = PutNumber(Buffer::Put(at, time_label_), event.time_us);
    at = PutNumber(Buffer::Put(Buffer::Put(at, kind), origin), event.address);
    at = PutNumber(Buffer::Put(at, bytes_label_), event.size);
    at = Buffer::Put(at, site);
    if (stats != nullptr) at = PutNumber(at, stats->live);
    out_.Commit(Buffer::Put(at, last));
  }

  void Flush() { out_.Flush(); }

 private:
  template <typename Integer>
  static char* PutNumber(char* at, Integer number) {
    return std::to_chars(at, at + kMostDigits, number).ptr;
  }

  std::string Label(const char* column) const {
    return is_csv_ ? "," : StrCat(",\"", column, "\":");
  }
  const char* Nothing() const { return is_csv_ ? "" : "null"; }
  const char* End() const { return is_csv_ ? "\n" : "}\n"; }
  std::string Null(const char* column) const { return Label(column) + Nothing(); }
  std::string UnlessZero(const char* column, int64_t number) const {
    return number == 0 ? Null(column) : StrCat(Label(column), number);
  }
  std::string Text(const char* column, const std::string& text) const {
    if (text.empty()) return Null(column);
    const std::string printable = Printable(text);
    return Label(column) + (is_csv_ ? CsvText(printable) : nlohmann::json(printable).dump());
  }

  std::string OriginCells(const proto::Origin& origin) const {
    const bool is_drivers = origin.layer() == proto::DRIVER;
    return StrCat(
        Label("device"), origin.device(),
        Text("layer", absl::AsciiStrToLower(proto::Layer_Name(origin.layer()))),
        Text("api", origin.api()),
        Text("memory",
             is_drivers ? absl::AsciiStrToLower(proto::Memory_Name(origin.memory())) : ""),
        Label("stream"), origin.stream(), UnlessZero("thread", origin.thread()), Label("address"));
  }

  const std::string& SiteCells(StackId stack) {
    const std::string*& known = site_of_stack_[stack];
    if (known == nullptr) [[unlikely]] {
      const auto [line, is_new] = lines_.try_emplace(sites_.GroupOf(stack));
      if (is_new) line->second = WordSite(sites_.Describe(stack));
      known = &line->second;
    }
    return *known;
  }

  // A phase's name stands as the operation.
  const std::string& PhaseCells(uint64_t label) {
    CallSite site;
    site.operation.emplace().set_operation(std::string(catalog_.label(label)));
    return phase_ = WordSite(site);
  }

  std::string WordSite(const CallSite& site) const {
    const FrameNames names =
        site.user ? NamesOf(site.user->frame, &site.user->symbol) : FrameNames();
    return StrCat(Text("file", site.user ? site.user->short_path : ""),
                  UnlessZero("line", names.line), Text("function", names.function),
                  Text("operation", site.operation ? site.operation->operation() : ""),
                  Label("live_bytes"));
  }

  const std::string& LastCells(const MemoryStats& stats) {
    const std::pair now(stats.reserved, stats.driver);
    if (last_.empty() || now != last_figures_) {
      last_figures_ = now;
      last_ = StrCat(Label("reserved_bytes"), stats.reserved, Label("driver_bytes"), stats.driver,
                     End());
    }
    return last_;
  }

  const Catalog& catalog_;
  bool is_csv_;
  Buffer out_;
  SiteResolver sites_;
  std::string process_;
  const std::string time_label_ = Label("time_us");
  const std::string bytes_label_ = Label("bytes");
  const std::string no_figures_ =
      StrCat(Nothing(), Null("reserved_bytes"), Null("driver_bytes"), End());
  std::array<std::string, proto::Kind_ARRAYSIZE> kinds_;
  std::vector<std::string> origins_;
  std::map<size_t, std::string> lines_;  // By group.
  std::vector<const std::string*> site_of_stack_;
  std::pair<uint64_t, uint64_t> last_figures_;
  std::string last_;
  std::string phase_;
};

// An event that ends a block goes under the block's line, so that a line's rows add up.
StackId StackToShow(const Event& event, const Ledger& before) {
  const proto::Kind ended =
      event.kind == proto::FREE_DEFERRED ? proto::ALLOC : KindEndedBy(event.kind);
  if (ended == proto::KIND_UNKNOWN) return event.stack;
  const Event* block = before.live().Find(event.pool_index, ended, event.address);
  return block != nullptr ? block->stack : event.stack;
}

// So that rows still add up. Nothing says when in the gap these ended, so they go at its end.
void AddEndsInGap(const std::vector<Event>& before, const Ledger& after, const Event& first,
                  Table& table) {
  for (Event event : before) {
    const Event* now = after.live().Find(event.pool_index, event.kind, event.address);
    if (now != nullptr && now->index == event.index) continue;
    for (const proto::Kind end :
         {proto::FREE, proto::SEGMENT_REMOVE, proto::UNMAP, proto::HANDLE_DESTROY}) {
      if (KindEndedBy(end) != event.kind) continue;
      event.kind = end;
      event.index = first.index - 1;
      event.time_us = first.time_us;
      table.Row(event, event.stack, nullptr);
    }
  }
}

}  // namespace

void WriteTable(TraceReader& trace, Dialect dialect, bool is_first, const ByteSink& sink) {
  Table table(trace.catalog(), dialect, sink);
  if (is_first) table.Heading();
  std::vector<Event> before_gap;
  uint64_t next = 0;
  for (size_t run = 0; run < trace.runs().size(); ++run) {
    LedgerCursor cursor(trace, 0, run);
    const Ledger& ledger = cursor.ledger();
    if (const Event* first = cursor.Peek()) AddEndsInGap(before_gap, ledger, *first, table);
    for (const Event* older : ledger.live().All()) {
      if (older->index >= next) table.Row(*older, older->stack, nullptr);
    }
    while (const Event* event = cursor.Peek()) {
      const StackId stack = StackToShow(*event, ledger);
      next = cursor.Next()->index + 1;
      table.Row(*event, stack, &ledger.stats(event->device));
    }
    before_gap.clear();
    if (run == trace.window()) break;
    for (const Event* live : ledger.live().All()) before_gap.push_back(*live);
  }
  table.Flush();
}

}  // namespace vramtrace::exports
