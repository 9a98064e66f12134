# Joins the page's sources into OUTPUT, with the notice of the library PLOTLY and its LICENCE.
set(here "${CMAKE_CURRENT_LIST_DIR}")
file(READ "${here}/page.css" STYLE)
foreach(name format data dom charts verdict sweep ranks kinds timeline ledger map groups owners flame details main)
  file(READ "${here}/${name}.js" text)
  string(APPEND SCRIPT "${text}\n")
endforeach()

file(READ "${PLOTLY}" opening LIMIT 1000)
string(FIND "${opening}" "*/" banner_end)
string(SUBSTRING "${opening}" 0 ${banner_end} banner)
string(REGEX REPLACE "/?\\*+ ?" "" banner "${banner}")
file(READ "${LICENCE}" terms)
string(STRIP "${banner}\n${terms}" NOTICE)
string(REPLACE "<" "&lt;" NOTICE "${NOTICE}")

configure_file("${here}/page.html" "${OUTPUT}" @ONLY)
file(TOUCH "${OUTPUT}")
