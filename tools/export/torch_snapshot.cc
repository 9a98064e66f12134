// The schema is in the docstring of torch.cuda.memory._snapshot.
#include "tools/export/torch_snapshot.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <optional>
#include <ranges>
#include <utility>

#include "tools/allocators/torch_settings.h"
#include "tools/analysis/heap_layout.h"
#include "tools/analysis/ledger_cursor.h"
#include "tools/export/pickler.h"
#include "tools/render/format.h"
#include "tools/render/locations.h"

namespace vramtrace::exports {
namespace {

// The texts that repeat. They are remembered first, so each one's memo is its place here.
constexpr std::array<std::string_view, 24> kWords = {
    "vramtrace",
    "action",
    "addr",
    "size",
    "stream",
    "time_us",
    "frames",
    "alloc",
    "free_requested",
    "free_completed",
    "segment_alloc",
    "segment_free",
    "segment_map",
    "segment_unmap",
    "oom",
    "filename",
    "line",
    "name",
    "address",
    "requested_size",
    "state",
    "active_allocated",
    "active_pending_free",
    "inactive",
};

// One of kWords. Any other text does not compile.
struct Word {
  // NOLINTNEXTLINE(google-explicit-constructor): callers name it by its text.
  consteval Word(const char* text) {
    while (kWords.at(memo) != text) ++memo;
  }
  Pickler::Memo memo = 0;
};
constexpr Pickler::Memo kOwnKey = Word("vramtrace").memo;

// MemoryViz.js passes a batch of items as the arguments of one call.
constexpr int kMostItemsInBatch = 1000;

// Devices' events interleave, but each device has a list of its own. So the lists go in empty, and
// are recalled to be added to. The viewer cannot drop a value, so a recalled list is then stored
// under our own key, whose last value is our version.
class SnapshotWriter {
 public:
  SnapshotWriter(const Catalog& catalog, const std::vector<PoolIndex>& pools, const ByteSink& sink)
      : catalog_(catalog),
        out_(sink),
        stacks_(catalog.stack_count()),
        frames_(catalog.frames().size()) {
    out_.Append(kSnapshotOpening);
    pickle_.Remember();
    OpenList();
    for (const std::string_view word : kWords | std::views::drop(1)) {
      pickle_.Text(word);
      pickle_.Remember();
    }
    pickle_.Put(pickle::kAppends);
    pickle_.Put(pickle::kSetItem);

    pickle_.Put(pickle::kMark);
    pickle_.Text("segments");
    segments_ = NewList();
    pickle_.Text("device_traces");
    OpenList();
    for (const PoolIndex pool : pools) {
      const size_t device = catalog.pool_table().pool(pool).device;
      while (histories_.size() <= device) histories_.push_back(NewList());
    }
    pickle_.Put(pickle::kAppends);
    pickle_.Text("allocator_settings");
    OpenDict();
    pickle_.Text("PYTORCH_CUDA_ALLOC_CONF");
    pickle_.Text(Printable(TorchOptions(catalog.process()).Text()));
    pickle_.Put(pickle::kSetItems);
    pickle_.Put(pickle::kSetItems);
  }

  // `before` does not have the event applied.
  void AddEvent(const Event& event, const Ledger& before) {
    switch (event.kind) {
      case proto::ALLOC:
        return AddEntry("alloc", event, event);
      case proto::FREE_DEFERRED:
      case proto::FREE:
        return AddFree(event, before.live());
      case proto::SEGMENT_ADD:
        return AddEntry("segment_alloc", event, event);
      case proto::SEGMENT_REMOVE:
        return AddEntry("segment_free", event, event);
      case proto::MAP:
        return AddEntry("segment_map", event, event);
      case proto::UNMAP:
        return AddEntry("segment_unmap", event, event);
      case proto::FAILURE:
        if (event.extra == proto::FINAL) AddEntry("oom", event, event);
        return;
      default:
        return;
    }
  }

  void NoteSample(const Event& sample) { device_free_[sample.device] = sample.size; }

  void AddSegment(const Extent& extent, const LiveSet& live) {
    const Event& first = *extent.first;
    const proto::Origin& origin = catalog_.origin(first.origin);
    AddTo(segments_);
    OpenDict();
    RareField("device", first.device);
    Field("address", first.address);
    RareField("total_size", extent.end - first.address);
    Field("stream", origin.stream());
    pickle_.Text("segment_type");
    pickle_.Text(TorchRules::IsSmallSegment(first.size) ? "small" : "large");
    pickle_.Text("segment_pool_id");
    pickle_.Integer(origin.private_pool() >> 32);
    pickle_.Integer(static_cast<uint32_t>(origin.private_pool()));
    pickle_.Put(pickle::kTuple2);
    pickle_.Text("is_expandable");
    pickle_.Put(first.kind == proto::MAP ? pickle::kNewTrue : pickle::kNewFalse);
    FramesField(first.stack);
    BlockFields(extent, live);
    pickle_.Put(pickle::kSetItems);
  }

  void Finish() {
    CloseBatch();
    pickle_.Recall(kOwnKey);
    pickle_.Text(VRAMTRACE_VERSION);
    pickle_.Put(pickle::kSetItem);
    pickle_.Put(pickle::kStop);
    out_.Flush();
  }

 private:
  void OpenDict() {
    pickle_.Put(pickle::kEmptyDict);
    pickle_.Put(pickle::kMark);
  }
  void OpenList() {
    pickle_.Put(pickle::kEmptyList);
    pickle_.Put(pickle::kMark);
  }
  Pickler::Memo NewList() {
    pickle_.Put(pickle::kEmptyList);
    return pickle_.Remember();
  }
  void Field(Word key, uint64_t number) {
    pickle_.Recall(key.memo);
    pickle_.Integer(number);
  }
  void RareField(const char* key, uint64_t number) {
    pickle_.Text(key);
    pickle_.Integer(number);
  }

  // The next value goes into this list.
  void AddTo(Pickler::Memo list) {
    if (list == open_list_ && ++batch_size_ < kMostItemsInBatch) return;
    CloseBatch();
    open_list_ = list;
    batch_size_ = 0;
    pickle_.Recall(kOwnKey);
    pickle_.Recall(list);
    pickle_.Put(pickle::kMark);
  }
  void CloseBatch() {
    if (!std::exchange(open_list_, std::nullopt)) return;
    pickle_.Put(pickle::kAppends);
    pickle_.Put(pickle::kSetItem);
  }

  void AddFree(const Event& event, const LiveSet& live) {
    const Event* block = live.Find(event.pool_index, proto::ALLOC, event.address);
    if (block == nullptr) return;
    // An event from before a checkpoint is in force already, and finds itself.
    const Event* request = live.Find(event.pool_index, proto::FREE_DEFERRED, event.address);
    if (request == nullptr || request == &event) AddEntry("free_requested", event, *block);
    if (event.kind == proto::FREE) AddEntry("free_completed", event, *block);
  }

  // Frees have the size, stream and frames of their block, as in PyTorch's `context="alloc"`.
  void AddEntry(Word action, const Event& event, const Event& block) {
    AddTo(histories_[event.device]);
    OpenDict();
    pickle_.Recall(Word("action").memo);
    pickle_.Recall(action.memo);
    event.kind == proto::FAILURE ? RareField("device_free", device_free_[event.device])
                                 : Field("addr", block.address);
    Field("size", block.size);
    Field("stream", catalog_.origin(block.origin).stream());
    Field("time_us", static_cast<uint64_t>(catalog_.process().start_unix_us()) + event.time_us);
    FramesField(block.stack);
    pickle_.Put(pickle::kSetItems);
  }

  // Blocks tile their segment, so the holes are blocks too.
  void BlockFields(const Extent& extent, const LiveSet& live) {
    uint64_t active = 0;
    uint64_t allocated = 0;
    uint64_t requested = 0;
    size_t count = 0;
    const auto add = [&](uint64_t address, uint64_t size, Word state, const Event& block) {
      if (++count % kMostItemsInBatch == 0) {
        pickle_.Put(pickle::kAppends);
        pickle_.Put(pickle::kMark);
      }
      OpenDict();
      Field("address", address);
      Field("size", size);
      Field("requested_size", block.size);
      pickle_.Recall(Word("state").memo);
      pickle_.Recall(state.memo);
      FramesField(block.stack);
      pickle_.Put(pickle::kSetItems);
    };
    pickle_.Text("blocks");
    OpenList();
    extent.ForEachRange([&](uint64_t address, uint64_t size, const Event* block) {
      if (block == nullptr) return add(address, size, "inactive", {});
      const bool waits = live.Find(block->pool_index, proto::FREE_DEFERRED, address) != nullptr;
      if (size != 0)
        add(address, size, waits ? Word("active_pending_free") : Word("active_allocated"), *block);
      active += size;
      allocated += waits ? 0 : size;
      requested += block->size;
    });
    pickle_.Put(pickle::kAppends);
    RareField("active_size", active);
    RareField("allocated_size", allocated);
    Field("requested_size", requested);
  }

  void FramesField(StackId stack) {
    pickle_.Recall(Word("frames").memo);
    stacks_[stack] != 0 ? pickle_.Recall(stacks_[stack]) : DefineStack(stack);
  }

  void DefineStack(StackId stack) {
    stacks_[stack] = NewList();
    pickle_.Put(pickle::kMark);
    for (const proto::Frame* frame : catalog_.Frames(stack)) {
      Pickler::Memo& memo = frames_[std::distance(catalog_.frames().data(), frame)];
      if (memo != 0) {
        pickle_.Recall(memo);
        continue;
      }
      const FrameNames names = NamesOf(*frame, catalog_.SymbolOf(*frame));
      OpenDict();
      pickle_.Recall(Word("filename").memo);
      pickle_.Text(names.file);
      pickle_.Recall(Word("name").memo);
      pickle_.Text(names.function);
      Field("line", names.line);
      pickle_.Put(pickle::kSetItems);
      memo = pickle_.Remember();
    }
    pickle_.Put(pickle::kAppends);
  }

  const Catalog& catalog_;
  Buffer out_;
  Pickler pickle_{out_};
  std::vector<Pickler::Memo> stacks_;  // In these two, 0 is not yet written.
  std::vector<Pickler::Memo> frames_;
  std::vector<Pickler::Memo> histories_;
  Pickler::Memo segments_ = 0;
  std::optional<Pickler::Memo> open_list_;
  int batch_size_ = 0;
  std::array<uint64_t, kMaxDevices> device_free_{};
};

}  // namespace

std::vector<PoolIndex> PoolsForSnapshot(const Analysis& analysis) {
  std::vector<PoolIndex> pools;
  for (const DeviceSummary& device : analysis.devices) {
    if (device.pools.empty()) continue;
    const auto torchs = std::ranges::find(device.pools, proto::PYTORCH, &PoolSummary::framework);
    pools.push_back((torchs != device.pools.end() ? *torchs : device.pools.front()).pool_index);
  }
  return pools;
}

void WriteSnapshot(TraceReader& trace, const std::vector<PoolIndex>& pools, const ByteSink& sink) {
  const Catalog& catalog = trace.catalog();
  std::array<std::optional<PoolIndex>, kMaxDevices> pool_of_device;
  for (const PoolIndex pool : pools) pool_of_device[catalog.pool_table().pool(pool).device] = pool;

  SnapshotWriter snapshot(catalog, pools, sink);
  LedgerCursor cursor(trace, 0);
  const Ledger& ledger = cursor.ledger();
  const auto add = [&](const Event& event) {
    if (event.pool_index == pool_of_device[event.device]) snapshot.AddEvent(event, ledger);
    if (event.kind == proto::DEVICE_FREE) snapshot.NoteSample(event);
  };
  for (const Event* older : ledger.live().All()) add(*older);
  for (; const Event* event = cursor.Peek(); cursor.Next()) add(*event);
  for (const PoolIndex pool : pools) {
    for (const Extent& extent : LayOutPool(ledger, catalog, pool)) {
      snapshot.AddSegment(extent, ledger.live());
    }
  }
  snapshot.Finish();
}

}  // namespace vramtrace::exports
