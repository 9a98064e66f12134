#ifndef VRAMTRACE_TRACE_FORMAT_WRITE_NO_CANCEL_H_
#define VRAMTRACE_TRACE_FORMAT_WRITE_NO_CANCEL_H_

#include <pthread.h>

namespace vramtrace {

// File calls are cancellation points. A host's pthread_cancel must not act inside the recorder.
class NoCancel {
 public:
  NoCancel() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous_); }
  NoCancel(const NoCancel&) = delete;
  NoCancel& operator=(const NoCancel&) = delete;
  ~NoCancel() { pthread_setcancelstate(previous_, nullptr); }

 private:
  int previous_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_WRITE_NO_CANCEL_H_
