find_package(Threads REQUIRED)
find_library(RE2_LIBRARY libre2.a REQUIRED)

add_library(analysis STATIC
  analysis/step_detector.cc
  analysis/breakdown.cc
  analysis/categories.cc
  diagnose/causes.cc
  replay/allocator_config.cc
  analysis/comparison.cc
  analysis/analyze.cc
  analysis/failure_context.cc
  diagnose/job_analyzer.cc
  analysis/failure_classifier.cc
  model/exit_status.cc
  diagnose/fixes.cc
  analysis/free_space.cc
  analysis/gc_freed.cc
  analysis/workload_traits.cc
  analysis/outside_pools.cc
  analysis/last_fit.cc
  analysis/rank_env.cc
  analysis/leaks.cc
  analysis/libraries.cc
  watch/live_job.cc
  watch/live_process.cc
  watch/live_status.cc
  analysis/device_usage.cc
  analysis/peaks.cc
  analysis/training_stages.cc
  analysis/blocking_allocations.cc
  analysis/heap_layout.cc
  replay/predictor.cc
  diagnose/ranks.cc
  analysis/failed_request.cc
  diagnose/savings.cc
  analysis/call_sites.cc
  export/stack_totals.cc
  analysis/steps.cc
  analysis/process_info.cc
  diagnose/candidate_fixes.cc
  replay/what_if.cc
  render/advice_text.cc
  render/breakdown_text.cc
  render/lines.cc
  cli/completion_scripts.cc
  render/ending_text.cc
  export/frame_names.cc
  export/perfetto.cc
  export/pprof.cc
  export/table.cc
  export/torch_snapshot.cc
  render/json.cc
  render/json_parts.cc
  render/ledger_text.cc
  render/ranks_text.cc
  render/text.cc
  render/verdict_text.cc
  watch/watch_text.cc
  render/what_if_text.cc
  render/format.cc
  analysis/event_stream.cc
  allocators/frameworks.cc
  analysis/progress.cc
  analysis/ledger_cursor.cc
  allocators/torch_rules.cc
  allocators/bfc_model.cc
  allocators/free_chunks.cc
  allocators/model_device.cc
  replay/workload.cc
  replay/simulation.cc
  allocators/torch_model.cc
  allocators/torch_model_expandable.cc
  allocators/torch_settings.cc
  run/control_socket.cc
  run/oom_kill_monitor.cc
  run/supervisor.cc
  symbols/elf_file.cc
  symbols/native_names.cc)
target_link_libraries(analysis
  PUBLIC trace_reader Threads::Threads nlohmann_json::nlohmann_json
  PRIVATE libbacktrace "${ZLIB_LIBRARY}")
target_include_directories(analysis SYSTEM PUBLIC "${UTFCPP_INCLUDE_DIR}")

add_library(importers STATIC
  import/input_kind.cc
  analysis/bfc_dump.cc
  import/log/log_analysis.cc
  import/log/logged_state.cc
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
  import/log/process_parser.cc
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
  report/device_report.cc
  report/memory_snapshot.cc
  report/segment_map.cc
  report/site_table.cc
  report/timeline.cc
  report/dump_snapshot.cc
  report/report_data.cc
  report/report_page.cc)
target_link_libraries(report PUBLIC importers PRIVATE "${ZLIB_LIBRARY}")

add_library(transfer STATIC
  collect/address.cc
  collect/child.cc
  collect/collection.cc
  collect/local_trace.cc
  collect/rclone.cc
  collect/slurm.cc
  collect/ssh.cc
  collect/staging.cc
  collect/trace_copy.cc
  collect/trace_state.cc)
target_link_libraries(transfer PUBLIC analysis PRIVATE "${RE2_LIBRARY}")

add_executable(vramtrace
  cli/live_reporter.cc
  cli/collect.cc
  cli/collection_log.cc
  cli/console.cc
  cli/diff.cc
  cli/doctor.cc
  run/environment.cc
  cli/explain.cc
  cli/export.cc
  cli/inputs.cc
  run/job.cc
  cli/job_inputs.cc
  cli/main.cc
  run/nothing_recorded.cc
  cli/output_file.cc
  cli/probe.cc
  cli/progress_bar.cc
  cli/quantities.cc
  run/recorder_library.cc
  cli/replay.cc
  cli/report.cc
  cli/run.cc
  run/group_signal_detector.cc
  cli/subject.cc
  cli/top.cc
  cli/upload.cc
  cli/watch.cc)
target_link_libraries(vramtrace PRIVATE report transfer cuda_headers CLI11::CLI11 ${CMAKE_DL_LIBS})
target_link_options(vramtrace PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
set_target_properties(vramtrace PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_dependencies(vramtrace vramtrace_preload)
