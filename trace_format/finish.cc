#include "trace_format/finish.h"

#include <array>
#include <protozero/pbf_reader.hpp>
#include <system_error>
#include <vector>

#include "trace_format/batch_encoder.h"
#include "trace_format/storage.h"

namespace vramtrace {
namespace {

void AddDefinitions(std::string_view rows, BatchEncoder& batch) {
  protozero::pbf_reader fields(rows.data(), rows.size());
  for (size_t start = 0; fields.next();) {
    const bool is_definition = fields.tag() > proto::Batch::kFirstEventFieldNumber;
    fields.skip();
    const size_t end = rows.size() - fields.length();
    if (is_definition) batch.AddDefinition(rows.substr(start, end - start));
    start = end;
  }
}

}  // namespace

absl::Status FinishTrace(TraceReader& trace, const define::Ending& ending) {
  std::vector<Event> events;
  const auto& parts = trace.parts();
  const bool has_events = !parts.empty() && parts.back().type == TraceReader::Part::Type::kTail;
  if (has_events) trace.Read(parts.size() - 1, events);
  if (trace.coverage() != Coverage::kUnfinished) {
    return absl::FailedPreconditionError("only a whole, unfinished trace can be finished");
  }
  try {
    BatchEncoder batch;
    std::array<char, BatchEncoder::kMaxRowBytes> unused_row{};
    for (const Event& event : events) batch.Add(event, unused_row.data());
    AddDefinitions(trace.tail(), batch);

    Storage storage(trace.path(), trace.header());
    storage.AppendChunk(batch.Take(trace.end_event() - events.size(), trace.tail()));
    storage.AppendChunk(batch.Take(trace.end_event(), define::Encode(ending)));
    storage.Trim();
  } catch (const std::system_error& error) {
    return absl::UnavailableError(error.what());
  } catch (const protozero::exception& error) {
    return absl::DataLossError(error.what());
  }
  return absl::OkStatus();
}

absl::Status AppendSymbols(const TraceReader& trace, std::span<const proto::Symbol> symbols) {
  if (trace.coverage() != Coverage::kFinished || !trace.tail().empty()) {
    return absl::FailedPreconditionError("the trace is not finished");
  }
  proto::Batch definitions;
  definitions.mutable_symbols()->Add(symbols.begin(), symbols.end());
  const std::string fields = definitions.SerializeAsString();
  try {
    BatchEncoder batch;
    batch.AddDefinition(fields);
    Storage storage(trace.path(), trace.header());
    storage.AppendChunk(batch.Take(trace.end_event(), fields));
    storage.Trim();
  } catch (const std::system_error& error) {
    return absl::UnavailableError(error.what());
  }
  return absl::OkStatus();
}

}  // namespace vramtrace
