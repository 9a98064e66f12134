# Lists the log formats for the matcher, so that adding one takes one file.
set(folder "${PROJECT_SOURCE_DIR}/tools/import/log/formats")
file(GLOB formats CONFIGURE_DEPENDS RELATIVE "${folder}" "${folder}/*.cc")
list(TRANSFORM formats REPLACE "[.]cc$" "")
# The others ask Python's whether they are inside an exception. The general one takes what is left.
list(REMOVE_ITEM formats python general)
set(formats python ${formats} general)

list(TRANSFORM formats REPLACE "(.+)" "namespace \\1 { Rules AllRules()@END@ }" OUTPUT_VARIABLE declared)
list(TRANSFORM formats APPEND "::AllRules()" OUTPUT_VARIABLE called)
list(JOIN declared "\n" declared)
string(REPLACE "@END@" ";" declared "${declared}")
list(JOIN called ", " called)
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/tools/import/log/all_formats.h" CONTENT [[
#pragma once
#include <array>
#include "tools/import/log/rule.h"
namespace vramtrace::logs {
@declared@
inline auto AllFormats() { return std::array{@called@}; }
}
]] @ONLY)
