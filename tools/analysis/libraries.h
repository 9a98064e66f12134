#ifndef VRAMTRACE_TOOLS_ANALYSIS_LIBRARIES_H_
#define VRAMTRACE_TOOLS_ANALYSIS_LIBRARIES_H_

#include <span>
#include <string>
#include <string_view>

#include "trace_format/event.h"
#include "trace_format/read/catalog.h"

// Tells from paths alone whose code a frame is, so that it works on any machine.
namespace vramtrace {

// Who asked the driver: "NCCL", "Numba", "libmine.so". `frames` are innermost first.
std::string LibraryOf(std::span<const proto::Frame* const> frames);

// Whether a module is one of CUDA's, a framework's or the system's, and so not the user's.
bool IsKnownModule(std::string_view path);

// Whether this library keeps a pool that the recorder has no adapter for.
bool HasUnseenPool(std::string_view library);

// A pool's block is its framework's.
std::string LibraryOf(const Event& block, const Catalog& catalog);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_LIBRARIES_H_
