find_package(Threads REQUIRED)
find_library(RE2_LIBRARY libre2.a REQUIRED)

add_library(analysis STATIC
  diagnose/anchor.cc
  diagnose/breakdown.cc
  diagnose/categories.cc
  diagnose/causes.cc
  diagnose/choices.cc
  diagnose/comparison.cc
  diagnose/diagnose.cc
  diagnose/evidence.cc
  diagnose/examination.cc
  diagnose/failures.cc
  diagnose/fate.cc
  diagnose/fixes.cc
  diagnose/free_space.cc
  diagnose/garbage.cc
  diagnose/habits.cc
  diagnose/holders.cc
  diagnose/last_fit.cc
  diagnose/launch.cc
  diagnose/leaks.cc
  diagnose/libraries.cc
  diagnose/live_job.cc
  diagnose/live_process.cc
  diagnose/live_status.cc
  diagnose/occupancy.cc
  diagnose/peaks.cc
  diagnose/phases.cc
  diagnose/pins.cc
  diagnose/pool_layout.cc
  diagnose/predictor.cc
  diagnose/ranks.cc
  diagnose/request.cc
  diagnose/savings.cc
  diagnose/sites.cc
  diagnose/stack_totals.cc
  diagnose/steps.cc
  diagnose/trace_facts.cc
  diagnose/trials.cc
  diagnose/what_if.cc
  render/advice_text.cc
  render/breakdown_text.cc
  render/colour.cc
  render/completion.cc
  render/ending_text.cc
  render/export/frame_names.cc
  render/export/perfetto.cc
  render/export/pprof.cc
  render/export/table.cc
  render/export/torch_snapshot.cc
  render/json.cc
  render/json_parts.cc
  render/ledger_text.cc
  render/ranks_text.cc
  render/text.cc
  render/verdict_text.cc
  render/watch_text.cc
  render/what_if_text.cc
  render/words.cc
  replay/event_stream.cc
  replay/frameworks.cc
  replay/pass.cc
  replay/replay.cc
  replay/torch_rules.cc
  simulate/bfc_model.cc
  simulate/free_chunks.cc
  simulate/model_device.cc
  simulate/script.cc
  simulate/simulation.cc
  simulate/torch_model.cc
  simulate/torch_model_expandable.cc
  simulate/torch_settings.cc
  supervise/notice_board.cc
  supervise/oom_killer.cc
  supervise/overseer.cc
  symbols/elf_file.cc
  symbols/native_names.cc)
target_link_libraries(analysis
  PUBLIC trace_reader Threads::Threads nlohmann_json::nlohmann_json
  PRIVATE libbacktrace "${ZLIB_LIBRARY}")
target_include_directories(analysis SYSTEM PUBLIC "${UTFCPP_INCLUDE_DIR}")

add_library(importers STATIC
  import/input_kind.cc
  import/log/address_map.cc
  import/log/answer.cc
  import/log/evidence.cc
  import/log/formats/bfc.cc
  import/log/formats/cuda.cc
  import/log/formats/cupy.cc
  import/log/formats/host.cc
  import/log/formats/llamacpp.cc
  import/log/formats/nccl.cc
  import/log/formats/nvidia_smi.cc
  import/log/formats/onnxruntime.cc
  import/log/formats/python.cc
  import/log/formats/pytorch.cc
  import/log/formats/rmm.cc
  import/log/formats/vllm.cc
  import/log/json_text.cc
  import/log/lines.cc
  import/log/log_reader.cc
  import/log/matcher.cc
  import/log/prefixes.cc
  import/log/rule.cc
  import/log/speaker.cc
  import/snapshot/device_events.cc
  import/snapshot/import.cc
  import/snapshot/pickle.cc
  import/snapshot/rewind.cc
  import/snapshot/settings.cc
  import/snapshot/snapshot.cc
  import/snapshot/stacks.cc
  render/log_json.cc
  render/log_reasons.cc
  render/log_text.cc)
target_link_libraries(importers PUBLIC analysis PRIVATE "${RE2_LIBRARY}")

include("${PROJECT_SOURCE_DIR}/cmake/ReportPage.cmake")
add_library(report STATIC
  diagnose/album.cc
  diagnose/picture.cc
  diagnose/segment_map.cc
  diagnose/site_table.cc
  diagnose/timeline.cc
  import/log/dump_picture.cc
  render/report_json.cc
  render/report_page.cc)
target_link_libraries(report PUBLIC importers PRIVATE "${ZLIB_LIBRARY}")

add_library(transfer STATIC
  transfer/address.cc
  transfer/child.cc
  transfer/collection.cc
  transfer/local_trace.cc
  transfer/rclone.cc
  transfer/slurm.cc
  transfer/ssh.cc
  transfer/staging.cc
  transfer/trace_copy.cc
  transfer/trace_state.cc)
target_link_libraries(transfer PUBLIC analysis PRIVATE "${RE2_LIBRARY}")

add_executable(vramtrace
  cli/announcer.cc
  cli/collect.cc
  cli/collection_log.cc
  cli/console.cc
  cli/diff.cc
  cli/doctor.cc
  cli/environment.cc
  cli/explain.cc
  cli/export.cc
  cli/inputs.cc
  cli/job.cc
  cli/job_inputs.cc
  cli/main.cc
  cli/nothing_recorded.cc
  cli/output_file.cc
  cli/probe.cc
  cli/progress_bar.cc
  cli/quantities.cc
  cli/recorder_library.cc
  cli/replay.cc
  cli/report.cc
  cli/run.cc
  cli/signal_witness.cc
  cli/subject.cc
  cli/top.cc
  cli/upload.cc
  cli/watch.cc)
target_link_libraries(vramtrace PRIVATE report transfer cuda_headers CLI11::CLI11 ${CMAKE_DL_LIBS})
target_link_options(vramtrace PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
set_target_properties(vramtrace PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_dependencies(vramtrace vramtrace_preload)
