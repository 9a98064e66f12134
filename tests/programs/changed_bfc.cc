// Stands for a future xla_cuda_plugin.so: the allocator has its name, but its methods have moved.
namespace tsl {

struct Allocator {
  virtual ~Allocator() = default;
};

struct BFCAllocator : Allocator {
  virtual int Answer();
};

int BFCAllocator::Answer() { return 42; }

}  // namespace tsl

extern "C" int UsePool() {
  tsl::BFCAllocator allocator;
  tsl::BFCAllocator* volatile pool = &allocator;
  return pool->Answer();
}
