// profiler before|after: starts to use CUPTI before or after its first allocation, as a profiler
// inside a job does, and says what it was given.
#include <cupti_activity.h>

#include <set>
#include <string_view>

#include "tests/programs/context.h"

namespace {

constexpr size_t kBufferBytes = 1 << 16;
std::set<uint8_t*> own_buffers;
int records = 0;
int foreign_buffers = 0;

void Give(uint8_t** buffer, size_t* size, size_t* max_records) {
  *buffer = *own_buffers.insert(static_cast<uint8_t*>(std::malloc(kBufferBytes))).first;
  *size = kBufferBytes;
  *max_records = 0;
}

void Take(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/,
          size_t filled) {
  foreign_buffers += own_buffers.contains(buffer) ? 0 : 1;
  for (CUpti_Activity* record = nullptr;
       cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS;) {
    ++records;
  }
}

}  // namespace

int main(int argc, char** argv) {
  const bool starts_first = argc > 1 && std::string_view(argv[1]) == "before";
  Expect(cuInit(0));
  if (starts_first && cuptiActivityRegisterCallbacks(Give, Take) != CUPTI_SUCCESS) return 2;
  UseFirstDevice();
  CUdeviceptr address = 0;
  Expect(cuMemAlloc(&address, 2 << 20));
  if (!starts_first && cuptiActivityRegisterCallbacks(Give, Take) != CUPTI_SUCCESS) return 2;
  Expect(cuMemAlloc(&address, 4 << 20));

  if (cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMORY2) != CUPTI_SUCCESS) return 2;
  Expect(cuMemAlloc(&address, 8 << 20));
  Expect(cuMemFree(address));
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  printf("%d records in %zu buffers of its own, and %d of others\n", records, own_buffers.size(),
         foreign_buffers);
}
