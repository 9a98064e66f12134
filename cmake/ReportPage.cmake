# Makes the parts that report/report.cc embeds.
#
# plotly.js comes from PyPI's `plotly`: the one that the scripts install, else the one that Python
# finds, as it does in a pip build.
if(NOT VRAMTRACE_PLOTLY_JS)
  file(GLOB plotly_folders "${PROJECT_SOURCE_DIR}/.envs/report/lib/python*/site-packages/plotly")
  find_package(Python COMPONENTS Interpreter QUIET)
  if(Python_FOUND)
    execute_process(COMMAND "${Python_EXECUTABLE}" -c "import plotly; print(plotly.__path__[0])"
      OUTPUT_VARIABLE importable_plotly OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endif()
endif()
find_file(VRAMTRACE_PLOTLY_JS plotly.min.js HINTS ${plotly_folders} ${importable_plotly}
  PATH_SUFFIXES package_data NO_DEFAULT_PATH DOC "plotly.min.js, in an installed plotly package")
get_filename_component(site_packages "${VRAMTRACE_PLOTLY_JS}/../../.." ABSOLUTE)
file(GLOB plotly_licence "${site_packages}/plotly-*.dist-info/licenses/LICENSE*")
if(NOT VRAMTRACE_PLOTLY_JS OR NOT plotly_licence)
  message(FATAL_ERROR "The report needs plotly.js and its licence. Run `pip install plotly`, or set "
    "VRAMTRACE_PLOTLY_JS to the plotly/package_data/plotly.min.js of such an installation.")
endif()

set(page_sources "${CMAKE_CURRENT_SOURCE_DIR}/report/page")
set(report_parts "${CMAKE_CURRENT_BINARY_DIR}/report")
file(GLOB page_files CONFIGURE_DEPENDS "${page_sources}/*")
add_custom_command(OUTPUT "${report_parts}/page.html"
  COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${report_parts}/page.html" "-DPLOTLY=${VRAMTRACE_PLOTLY_JS}"
    "-DLICENCE=${plotly_licence}" -P "${page_sources}/assemble.cmake"
  DEPENDS ${page_files} "${VRAMTRACE_PLOTLY_JS}" VERBATIM)
file(MAKE_DIRECTORY "${report_parts}")
add_custom_command(OUTPUT "${report_parts}/plotly.base64"
  COMMAND gzip -9 --no-name < "${VRAMTRACE_PLOTLY_JS}" | base64 -w0 > "${report_parts}/plotly.base64"
  DEPENDS "${VRAMTRACE_PLOTLY_JS}" VERBATIM)
set_source_files_properties(report/report.cc PROPERTIES
  COMPILE_DEFINITIONS "VRAMTRACE_REPORT_PARTS=\"${report_parts}\""
  OBJECT_DEPENDS "${report_parts}/page.html;${report_parts}/plotly.base64")
