#ifndef VRAMTRACE_TOOLS_IMPORT_LOG_FORMATS_FORMATS_H_
#define VRAMTRACE_TOOLS_IMPORT_LOG_FORMATS_FORMATS_H_

#include <array>

#include "tools/import/log/process_parser.h"
#include "tools/import/log/rule.h"

// One reader for each format, in the file of its name.
namespace vramtrace::logs {

Rules BfcRules();
Rules CudaRules();
Rules CupyRules();
Rules HostRules();
Rules LlamaCppRules();
Rules NcclRules();
Rules NvidiaSmiRules();
Rules OnnxRuntimeRules();
Rules PythonRules();
Rules RmmRules();
Rules PyTorchRules();
Rules VllmRules();

// Python's come first, since the others ask whether they are inside an exception.
inline auto AllFormats() {
  return std::array{PythonRules(),   PyTorchRules(),     BfcRules(),  CupyRules(),
                    RmmRules(),      OnnxRuntimeRules(), NcclRules(), VllmRules(),
                    LlamaCppRules(), CudaRules(),        HostRules(), NvidiaSmiRules()};
}

// More than this in one list is no list of a GPU's processes.
inline constexpr size_t kMaxListedProcesses = 64;

}  // namespace vramtrace::logs

#endif  // VRAMTRACE_TOOLS_IMPORT_LOG_FORMATS_FORMATS_H_
