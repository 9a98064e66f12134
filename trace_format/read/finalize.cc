#include "trace_format/read/finalize.h"

#include <unistd.h>

#include <protozero/exception.hpp>
#include <system_error>
#include <vector>

#include "trace_format/write/batch_encoder.h"
#include "trace_format/write/storage.h"

namespace vramtrace {
namespace {

absl::Status AppendDefinitions(const TraceReader& trace, const proto::Batch& definitions) {
  if (trace.coverage() != Coverage::kFinished || !trace.tail().empty()) {
    return absl::FailedPreconditionError("the trace is not finished");
  }
  const std::string fields = definitions.SerializeAsString();
  try {
    BatchEncoder batch;
    batch.AddDefinition(fields);
    Storage storage(trace.path(), trace.header());
    storage.AppendChunk(batch.Take(trace.end_event(), fields));
    storage.Close(WithoutUnlocking);
  } catch (const std::system_error& error) {
    return absl::UnavailableError(error.what());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status FinalizeTrace(TraceReader& trace, const proto::Ending& ending) {
  proto::Batch closing;
  *closing.mutable_ending() = ending;
  if (trace.coverage() == Coverage::kFinished) return AppendDefinitions(trace, closing);
  std::vector<Event> events;
  const auto& parts = trace.parts();
  const bool has_events = !parts.empty() && parts.back().type == TraceReader::Part::Type::kTail;
  if (has_events) trace.Read(parts.size() - 1, events);
  if (trace.coverage() != Coverage::kUnfinished) {
    return absl::FailedPreconditionError("only a whole, unfinished trace can be finished");
  }
  try {
    BatchEncoder batch;
    batch.Add(events);
    batch.AddDefinition(DefinitionsIn(trace.tail()));

    Storage storage(trace.path(), trace.header());
    storage.AppendChunk(batch.Take(trace.end_event() - events.size(), trace.tail()));
    storage.AppendChunk(batch.Take(trace.end_event(), closing.SerializeAsString()));
    storage.Close(WithoutUnlocking);
    unlink(DraftPath(trace.path()).c_str());
  } catch (const std::system_error& error) {
    return absl::UnavailableError(error.what());
  } catch (const protozero::exception& error) {
    return absl::DataLossError(error.what());
  }
  return absl::OkStatus();
}

absl::Status AppendSymbols(const TraceReader& trace, std::span<const proto::Symbol> symbols) {
  proto::Batch definitions;
  definitions.mutable_symbols()->Add(symbols.begin(), symbols.end());
  return AppendDefinitions(trace, definitions);
}

}  // namespace vramtrace
