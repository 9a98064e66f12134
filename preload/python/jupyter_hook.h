#ifndef VRAMTRACE_PRELOAD_PYTHON_JUPYTER_HOOK_H_
#define VRAMTRACE_PRELOAD_PYTHON_JUPYTER_HOOK_H_

#include <string>

#include "preload/core/services.h"

// A notebook's cells are in no file. IPython compiles each under a made-up name, and keeps its text
// in `linecache`, from where it is copied just before it runs.
namespace vramtrace::preload {

// Starts the copying if this process is a Jupyter kernel. The caller holds the GIL.
void WatchForCells();

// Null unless `file` is a cell's. The caller holds the recorder's lock, and the result lasts as
// long.
const Cell* FindCell(const std::string& file);

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_PYTHON_JUPYTER_HOOK_H_
