add_library(analysis STATIC
  diagnose/causes.cc
  diagnose/diagnose.cc
  diagnose/evidence.cc
  diagnose/failures.cc
  diagnose/fixes.cc
  diagnose/free_space.cc
  diagnose/holders.cc
  diagnose/last_fit.cc
  diagnose/libraries.cc
  diagnose/occupancy.cc
  diagnose/peaks.cc
  diagnose/pins.cc
  diagnose/request.cc
  diagnose/sites.cc
  render/json.cc
  render/ledger_text.cc
  render/text.cc
  render/verdict_text.cc
  render/words.cc
  replay/frameworks.cc
  replay/ledger.cc
  replay/replay.cc
  replay/torch_rules.cc
  symbols/native_names.cc)
target_link_libraries(analysis PUBLIC trace_reader PRIVATE elfutils nlohmann_json::nlohmann_json)
target_include_directories(analysis SYSTEM PRIVATE "${UTFCPP_INCLUDE_DIR}")

add_subdirectory(import)

add_executable(vramtrace
  cli/doctor.cc
  cli/environment.cc
  cli/explain.cc
  cli/inputs.cc
  cli/job.cc
  cli/main.cc
  cli/nothing_recorded.cc
  cli/probe.cc
  cli/run.cc
  cli/signal_witness.cc)
target_link_libraries(vramtrace PRIVATE analysis cuda_headers CLI11::CLI11 ${CMAKE_DL_LIBS})
target_link_libraries(vramtrace PRIVATE importers)
target_link_options(vramtrace PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
set_target_properties(vramtrace PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_dependencies(vramtrace vramtrace_preload)
